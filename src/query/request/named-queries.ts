// The operations in the project's graphql/ files, and the mode in which nothing else is served.

import { type DefinitionNode, type GraphQLError, print, visit } from "graphql";
import { messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import type { Served } from "../catalog.js";
import { requestError } from "../errors.js";
import { parseOperationFile } from "../operation-files.js";
import type { Limits } from "../settings.js";
import { parseRequest } from "./document.js";
import { textCache } from "./documents.js";

const parsed = new WeakMap<Served, DefinitionNode[]>();

/** The definitions of all files together, so that they share fragments. */
export function namedDefinitions(served: Served, logger: Logger): DefinitionNode[] {
  const definitions = parsed.get(served) ?? parseFiles(served.namedQueries, logger);
  parsed.set(served, definitions);
  return definitions;
}

function parseFiles(files: Record<string, string>, logger: Logger): DefinitionNode[] {
  return Object.entries(files).flatMap(([file, text]) => {
    try {
      return parseOperationFile(file, text);
    } catch (error) {
      logger.error(
        `${file}, line ${(error as GraphQLError).locations?.[0].line}: ${messageOf(error)} It is not served.`,
      );
      return [];
    }
  });
}

/** Leaves out what clients change: layout, the operation's name, and the `__typename` that caches add. */
function canonicalText(definition: DefinitionNode): string {
  return print(
    visit(definition, {
      OperationDefinition: (node) => ({ ...node, name: undefined }),
      Field: ({ name, alias, directives }) =>
        name.value === "__typename" && !alias && !directives?.length ? null : undefined,
    }),
  );
}

/** Returns a function that throws unless each operation and fragment of a text is in the project's files. */
export function createNamedOnlyCheck(limits: Limits, logger: Logger): (served: Served, text: string) => void {
  const known = new WeakMap<Served, { named: Set<string>; passed: ReturnType<typeof textCache> }>();
  return (served, text) => {
    const state = known.get(served) ?? {
      named: new Set(namedDefinitions(served, logger).map(canonicalText)),
      passed: textCache(),
    };
    known.set(served, state);
    if (state.passed.get(text)) return;
    if (!parseRequest(text, limits).definitions.every((definition) => state.named.has(canonicalText(definition)))) {
      const message = "This API serves only the operations in its project's graphql/ folder (--named-queries-only).";
      throw requestError(message, "OPERATION_NOT_ALLOWED", 403);
    }
    state.passed.set(text, {});
  };
}
