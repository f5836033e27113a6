// What only subgraphs write, put in our terms: text search on the type `_Schema_`, and fields whose type is an interface.

import type { FieldDefinitionNode, ObjectTypeDefinitionNode, TypeNode } from "graphql";
import { valueFromASTUntyped } from "graphql/utilities/valueFromASTUntyped.js";
import { addTo } from "../../common/lists.js";
import { shapeOf } from "./properties.js";
import { type FoundDirectives, refuse, type SchemaDefinitions } from "./syntax.js";

const LANGUAGES: Record<string, string> = {
  da: "danish",
  de: "german",
  en: "english",
  es: "spanish",
  fi: "finnish",
  fr: "french",
  hu: "hungarian",
  it: "italian",
  nl: "dutch",
  no: "norwegian",
  pt: "portuguese",
  ro: "romanian",
  ru: "russian",
  sv: "swedish",
  tr: "turkish",
};
const EXAMPLE = '@fulltext(name: "search", language: en, include: [{ entity: "Band", fields: [{ name: "name" }] }])';

interface Search {
  language?: string;
  include?: { entity?: string; fields?: { name?: string }[] }[];
}

export function isSchemaType({ name, fields }: ObjectTypeDefinitionNode): boolean {
  return name.value === "_Schema_" && !fields?.length;
}

export function addSubgraphSearches(
  { directives = [] }: ObjectTypeDefinitionNode,
  entities: Map<string, FoundDirectives>,
): void {
  for (const node of directives) {
    const values = node.arguments?.map(({ name, value }) => [name.value, valueFromASTUntyped(value)]);
    const { language = "en", include }: Search = Object.fromEntries(values ?? []);
    const [included] = [include].flat();
    const owner = entities.get(included?.entity ?? "");
    if (node.name.value !== "fulltext" || !owner) refuse(node, `_Schema_ takes searches of an entity: ${EXAMPLE}`);
    if (owner.fullText) refuse(node, `${included?.entity} has a text search already. Merge the two.`);
    const fields = [included?.fields ?? []].flat().map((field) => String(field?.name));
    owner.fullText = { node, fields, language: LANGUAGES[language] ?? language };
  }
}

/** An interface stands for its only type. Where it has several, a derived field becomes one for each. */
export function withoutInterfaces(definitions: SchemaDefinitions): SchemaDefinitions {
  const { objects } = definitions;
  const implementers = new Map<string, string[]>();
  for (const { name, interfaces = [] } of objects) {
    for (const each of interfaces) addTo(implementers, each.name.value, name.value);
  }
  for (const { name } of [...objects, ...definitions.enums]) implementers.delete(name.value);
  if (implementers.size === 0) return definitions;

  function expand(field: FieldDefinitionNode): FieldDefinitionNode[] {
    const { named } = shapeOf(field);
    const types = implementers.get(named.name.value);
    if (!types) return [field];
    if (types.length > 1 && !field.directives?.some(({ name }) => name.value === "derivedFrom")) {
      refuse(
        named,
        `A relation points at one entity, and this may be any of ${types.join(", ")}. Name one, or store an ID.`,
      );
    }
    return types.map((type) => ({
      ...field,
      name: { ...field.name, value: field.name.value + (types.length > 1 ? type : "") },
      type: renamed(field.type, type),
    }));
  }
  return { ...definitions, objects: objects.map((node) => ({ ...node, fields: node.fields?.flatMap(expand) })) };
}

function renamed<Node extends TypeNode>(node: Node, value: string): Node {
  if (node.kind === "NamedType") return { ...node, name: { ...node.name, value } };
  return { ...node, type: renamed(node.type, value) };
}
