// Two things that shape an entity's class are a matter of how the schema is written, and so are not in the model.

import type { FieldDefinitionNode } from "graphql";
import { readDefinitions, readDirectives } from "../../project/schema/syntax.js";
import { readText } from "../../project/text-file.js";

export interface DeclaredField {
  name: string;
  /** Declared with `@index(unique: true)`, and not merely the end of a one-to-one relation. */
  unique: boolean;
}

/** By type name, in the order written. */
export function readDeclaredFields(schemaFile: string): Map<string, DeclaredField[]> {
  const definitions = readDefinitions(readText(schemaFile, "schema"), schemaFile);
  function describe({ name, directives = [] }: FieldDefinitionNode): DeclaredField {
    const indexes = { directives: directives.filter((directive) => directive.name.value === "index") };
    return { name: name.value, unique: readDirectives(indexes, ["index"], definitions).index?.unique === true };
  }
  return new Map(definitions.objects.map(({ name, fields = [] }) => [name.value, fields.map(describe)]));
}
