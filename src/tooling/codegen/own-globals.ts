// The globals that a project declares for itself, such as an `api` of a narrower type. A global can be declared
// only once, so generated code leaves these out.

import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { declarationFilesBeside } from "../build/tsconfig.js";
import { COMMENT_OR_STRING } from "../editing/script-text.js";
import { filesUnder } from "../output.js";

const DECLARATION = /\b(?:const|let|var|function)\s+([\w$]+)/g;
/** Tests declare the globals that they fake, and are no part of the handlers' program. */
const TEST_FILE = /(^|[\\/])(tests?|__tests__|__mocks__)[\\/]|\.(test|spec)\.\w+$/;

export function findOwnGlobals(source: string, isGenerated: (text: string) => boolean): Set<string> {
  const inside = filesUnder(source).filter(
    (file) => /\.[cm]?ts$/.test(file) && !TEST_FILE.test(relative(source, file)),
  );
  const files = [...inside, ...declarationFilesBeside(source)];
  return new Set(
    files.flatMap((file) => {
      const text = readFileSync(file, "utf8");
      return text.includes("declare") && !isGenerated(text) ? globalsIn(text, file.endsWith(".d.ts")) : [];
    }),
  );
}

function globalsIn(text: string, mayBeScript: boolean): string[] {
  const code = text.replace(COMMENT_OR_STRING, " ");
  const top = outermost(code);
  // All that a file without imports and exports declares is global.
  const scopes = mayBeScript && !/\b(import|export)\b(?!\s*\()/.test(top) ? [top] : [];
  for (const opening of code.matchAll(/\bdeclare\s+global\s*\{/g)) {
    scopes.push(outermost(code.slice(opening.index + opening[0].length)));
  }
  return scopes.flatMap((scope) => [...scope.matchAll(DECLARATION)].map(([, name]) => name));
}

/** The code up to the brace that closes its block, without the blocks inside it. */
function outermost(code: string): string {
  let depth = 0;
  let kept = "";
  for (const part of code.split(/([{}])/)) {
    if (part === "{") depth++;
    else if (part === "}" && --depth < 0) break;
    else if (depth === 0) kept += ` ${part}`;
  }
  return kept;
}
