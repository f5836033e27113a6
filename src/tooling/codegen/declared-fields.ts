// Two things that shape an entity's class are a matter of how the schema is written, and so are not in the model.

import { type FieldDefinitionNode, Kind, parse } from "graphql";
import { readText } from "../../project/text-file.js";

export interface DeclaredField {
  name: string;
  /** Declared with `@index(unique: true)`, and not merely the end of a one-to-one relation. */
  unique: boolean;
}

/** By type name, in the order written. */
export function readDeclaredFields(schemaFile: string): Map<string, DeclaredField[]> {
  const declared = new Map<string, DeclaredField[]>();
  for (const definition of parse(readText(schemaFile, "schema"), { noLocation: true }).definitions) {
    if (definition.kind !== Kind.OBJECT_TYPE_DEFINITION && definition.kind !== Kind.OBJECT_TYPE_EXTENSION) continue;
    const fields = (definition.fields ?? []).map((field) => ({ name: field.name.value, unique: isUnique(field) }));
    declared.set(definition.name.value, [...(declared.get(definition.name.value) ?? []), ...fields]);
  }
  return declared;
}

function isUnique(field: FieldDefinitionNode): boolean {
  const index = field.directives?.find((directive) => directive.name.value === "index");
  const unique = index?.arguments?.find((argument) => argument.name.value === "unique")?.value;
  return unique?.kind === Kind.BOOLEAN && unique.value;
}
