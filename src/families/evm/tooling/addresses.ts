import { ChainloomError } from "../../../common/errors.js";
import { GAP } from "../../../project/checking/check.js";
import { type ManifestTable, mapText, type Path } from "../../../project/reading/data.js";
import { readAddress } from "../manifest/shape.js";

/** An address, alone or as a topic. Those that are mostly zeros mean the same on every chain. */
const ADDRESS = /^(0x)?(0{24})?(?!0{24})[\da-f]{40}$/i;

export function addressFlag(written: string): string {
  const address = readAddress(written.trim());
  if (address) return address;
  throw new ChainloomError("bad-setting", `"${written}" is not an address. Write 0x and 40 hex digits.`);
}

/** Each of the sibling's contracts takes the next given address. Every other address becomes a gap. */
export function replaceAddresses(sources: ManifestTable[], given: string[]): ManifestTable[] {
  const waiting = given.map(addressFlag);
  const replacements = new Map<string, string>();
  function replace(text: string, path: Path, isKey: boolean): string {
    const key = text.toLowerCase();
    const isContract = /^options\.address(\.\d+)?$/.test(path.join(".")) && !isKey;
    if (!isContract) return ADDRESS.test(text) ? (replacements.get(key) ?? GAP) : text;
    const address = replacements.get(key) ?? waiting.shift() ?? GAP;
    if (text !== GAP) replacements.set(key, address);
    return address;
  }
  const replaced = sources.map((source) => mapText(source, replace) as ManifestTable);
  if (waiting.length === 0) return replaced;
  const problem = `The first chain has no contract for the address ${waiting[0]} to replace.`;
  throw new ChainloomError("bad-setting", `${problem} Leave it out, and add its source with "chainloom import-abi".`);
}
