// The operations and fragments of a project's graphql/ folder.

import { type DefinitionNode, Kind, parse, Source } from "graphql";

/** An operation without a name takes its file's. Throws a `GraphQLError` for bad syntax. */
export function parseOperationFile(file: string, text: string): DefinitionNode[] {
  const name = { kind: Kind.NAME, value: file.replace(/^.*[/\\]|\.\w+$/g, "").replace(/\W|^(?=\d)/g, "_") } as const;
  return parse(new Source(text, file)).definitions.map((node) =>
    node.kind === Kind.OPERATION_DEFINITION && !node.name ? { ...node, name } : node,
  );
}
