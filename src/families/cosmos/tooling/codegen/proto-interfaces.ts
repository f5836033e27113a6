// An interface for each protobuf message, and an enum for each enum, under the names that SubQuery gives them.

import { posix } from "node:path";
import type { Modules } from "../../../../chain/tooling.js";
import { addTo } from "../../../../common/lists.js";
import { block, docComment, identifier, propertyKey, quote } from "../../../../tooling/codegen/syntax.js";
import {
  camelCase,
  type Declared,
  declaredIn,
  Enum,
  type Field,
  MapField,
  type ProtoFile,
} from "../../manifest/protobuf.js";

interface Declaration {
  path: string;
  /** Such as `Outer_Inner`. */
  name: string;
  fullName: string;
  type: Declared;
}

const SCALARS: Record<string, string> = { string: "string", bool: "boolean", bytes: "Uint8Array" };
const NUMBER = /^(double|float|([su]?int|s?fixed)(32|64))$/;

export function protoInterfaces(files: Map<string, ProtoFile>): Modules {
  const byPath = new Map(
    [...files].map(([path, file]) => [path, declarationsOf(path, file.declared, file.packageName)]),
  );
  const byFullName = new Map<string, Declaration[]>();
  for (const declaration of [...byPath.values()].flat()) addTo(byFullName, declaration.fullName, declaration);

  /** Looks from the innermost scope outwards. Projects often have several copies of one type. */
  function find(written: string, { fullName, path }: Declaration): Declaration | undefined {
    const scopes = written.startsWith(".") ? [] : fullName.split(".");
    for (let depth = scopes.length; depth >= 0; depth--) {
      const found = byFullName.get([...scopes.slice(0, depth), written.replace(/^\./, "")].join("."));
      if (!found) continue;
      const imports = files.get(path)?.imports ?? [];
      return (
        found.find((each) => each.path === path) ??
        found.find((each) => imports.includes(`${each.path}.proto`)) ??
        found[0]
      );
    }
    return undefined;
  }

  function member(field: Field, owner: Declaration, suffix: "" | "SDKType"): string[] {
    const scalar =
      SCALARS[field.type] ?? (NUMBER.test(field.type) && (field.type.endsWith("64") ? "bigint" : "number"));
    const target = scalar ? undefined : find(field.type, owner);
    const isMessage = !scalar && !(target?.type instanceof Enum);
    const one = scalar || (target ? referenceTo(target, owner, isMessage ? suffix : "") : "unknown");
    const isList = field.repeated || field instanceof MapField;
    const type = field instanceof MapField ? `{ [key: string]: ${one} }` : field.repeated ? `${one}[]` : one;
    const mayLack =
      Boolean(field.partOf) || (isMessage && !isList && field.options?.["(gogoproto.nullable)"] !== false);
    const key = propertyKey(suffix ? field.name : camelCase(field.name));
    return [...(suffix ? [] : docComment(field.comment ?? undefined)), `${key}${mayLack ? "?" : ""}: ${type};`];
  }

  function declare(declaration: Declaration): string[] {
    const { name, type } = declaration;
    if (type instanceof Enum) return enumLines(name, type.values);
    const version = (suffix: "" | "SDKType"): string[] =>
      block(
        `export interface ${name}${suffix}`,
        type.fieldsArray.flatMap((field) => member(field, declaration, suffix)),
      );
    return [...docComment(type.comment ?? undefined), ...version(""), ...version("SDKType")];
  }

  return Object.fromEntries(
    [...byPath].map(([path, declarations]) => [
      `proto-interfaces/${path}.ts`,
      declarations.length > 0 ? declarations.flatMap(declare) : ["export {};"],
    ]),
  );
}

function declarationsOf(path: string, types: Declared[], scope: string, prefix = ""): Declaration[] {
  return types.flatMap((type) => {
    const [name, fullName] = [identifier(prefix + type.name), scope ? `${scope}.${type.name}` : type.name];
    const inner = type instanceof Enum ? [] : declarationsOf(path, declaredIn(type), fullName, `${name}_`);
    return [{ path, name, fullName, type }, ...inner];
  });
}

function referenceTo(target: Declaration, owner: Declaration, suffix: string): string {
  if (target.fullName === "google.protobuf.Timestamp") return "Date";
  if (target.path === owner.path) return target.name + suffix;
  const path = posix.relative(posix.dirname(`/${owner.path}`), `/${target.path}`);
  return `import(${quote(path.startsWith("../") ? path : `./${path}`)}).${target.name}${suffix}`;
}

function enumLines(name: string, given: Record<string, number>): string[] {
  const values = Object.entries({ ...given, UNRECOGNIZED: given.UNRECOGNIZED ?? -1 });
  const stem = name.charAt(0).toLowerCase() + name.slice(1);
  return [
    ...block(
      `export enum ${name}`,
      values.map(([key, value]) => `${propertyKey(key)} = ${value},`),
    ),
    `export const ${name}SDKType = ${name};`,
    ...block(`export function ${stem}FromJSON(value: unknown): ${name}`, [
      `const found = ${name}[(typeof value === "number" ? ${name}[value] : value) as keyof typeof ${name}];`,
      `return typeof found === "number" ? found : ${name}.UNRECOGNIZED;`,
    ]),
    ...block(`export function ${stem}ToJSON(value: ${name}): string`, [`return ${name}[value] ?? "UNRECOGNIZED";`]),
  ];
}
