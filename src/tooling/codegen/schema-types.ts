import type { EnumType, JsonType, Property, ScalarType } from "../../project/model.js";
import { block, docComment, quote } from "./syntax.js";

const SCALAR_TYPES: Record<ScalarType, string> = {
  String: "string",
  Int: "number",
  BigInt: "bigint",
  BigDecimal: 'import("chainloom").BigDecimal',
  Float: "number",
  Boolean: "boolean",
  Date: "Date",
  Bytes: "string",
};

export function propertyType({ type, list }: Property): string {
  const item =
    type.kind === "scalar" ? SCALAR_TYPES[type.name] : `${type.kind === "enum" ? "enums" : "interfaces"}.${type.name}`;
  return list ? `${item}[]` : item;
}

export function propertyLines(properties: Property[], modifier = ""): string[] {
  return properties.flatMap((property) => {
    const type = propertyType(property);
    const declaration = property.nullable ? `?: ${type} | undefined` : `: ${type}`;
    return [...docComment(property.description), `${modifier}${property.name}${declaration};`];
  });
}

/** The imports that `propertyType` relies on. `folder` leads to the top of the generated code. */
export function propertyImports(properties: Property[], folder: string): string[] {
  const uses = (kind: string): boolean => properties.some((property) => property.type.kind === kind);
  const modules = [...(uses("enum") ? ["enums"] : []), ...(uses("json") ? ["interfaces"] : [])];
  return modules.map((name) => `import type * as ${name} from "${folder}/${name}";`);
}

export function enumsFile(enums: EnumType[]): string[] {
  return enums.flatMap(({ name, values, description }) => [
    ...docComment(description),
    ...block(
      `export enum ${name}`,
      values.map((value) => `${value} = ${quote(value)},`),
    ),
    "",
  ]);
}

export function interfacesFile(jsonTypes: JsonType[]): string[] {
  const declare = ({ name, properties, description }: JsonType): string[] => [
    "",
    ...docComment(description),
    ...block(`export interface ${name}`, propertyLines(properties)),
  ];
  return [
    ...propertyImports(
      jsonTypes.flatMap((type) => type.properties),
      ".",
    ),
    ...jsonTypes.flatMap(declare),
  ];
}
