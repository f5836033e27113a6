// A subgraph declares text search on the type `_Schema_`. It is read as `@fullText` on the entity that it names.

import type { ObjectTypeDefinitionNode } from "graphql";
import { valueFromASTUntyped } from "graphql/utilities/valueFromASTUntyped.js";
import { type FoundDirectives, refuse } from "./syntax.js";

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
