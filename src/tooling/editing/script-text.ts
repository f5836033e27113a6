// Edits a manifest that is a script. Callers run it afterwards, to see that the edit did what was meant.

import { ChainloomError } from "../../common/errors.js";
import { shownPath } from "../../project/text-file.js";

export const COMMENT_OR_STRING = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`/g;

/** The code at the same offsets, with comments blanked and nothing but words left inside strings. */
function bareCode(text: string): string {
  return text.replace(COMMENT_OR_STRING, (part) =>
    part[0] === "/" ? part.replace(/./g, " ") : part.replace(/\W/g, '"'),
  );
}

function cannotFind(file: string, what: string): ChainloomError {
  return new ChainloomError(
    "cannot-edit",
    `${shownPath(file)} has no ${what} to change. Write it that way, and try again.`,
  );
}

/** Appends `code` to the array that is written as `key: [...]`. */
export function appendToArray(text: string, file: string, key: string, code: string): string {
  const bare = bareCode(text);
  const opening = new RegExp(`^([ \\t]*).*\\b${key}"?\\s*:\\s*\\[`, "m").exec(bare);
  if (!opening) throw cannotFind(file, `"${key}: [...]"`);
  let close = opening.index + opening[0].length;
  for (let depth = 0; close < bare.length && (depth > 0 || bare[close] !== "]"); close++) {
    if (bare[close] === "[") depth++;
    if (bare[close] === "]") depth--;
  }
  const lastCode = bare.slice(0, close).trimEnd().length;
  const comma = /[[,]/.test(bare[lastCode - 1]) ? "" : ",";
  const indent = opening[1];
  const item = `\n${code.replace(/^/gm, `${indent}  `)},\n${indent}`;
  return text.slice(0, lastCode) + comma + text.slice(lastCode, close).trimEnd() + item + text.slice(close);
}

export function setSchemaFile(text: string, file: string, path: string): string {
  const found = /(\bschema"?\s*:\s*\{\s*"?file"?\s*:\s*)"[\w"]*"/.exec(bareCode(text));
  if (!found) throw cannotFind(file, '"schema: { file: "..." }"');
  return (
    text.slice(0, found.index + found[1].length) + JSON.stringify(path) + text.slice(found.index + found[0].length)
  );
}
