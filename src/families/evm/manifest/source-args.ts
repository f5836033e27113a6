// The second argument of `createDynamicDatasource`. A source without an address matches every contract, so an address
// that was meant and is missing must not pass for that.

import { inspect } from "node:util";
import { typoFor } from "../../../project/spelling.js";
import type { EvmTemplate } from "./types.js";

/** The options that have an effect. The rest of `args` need not be fit to store. */
export function readSourceArgs(template: EvmTemplate, args: unknown): Record<string, unknown> {
  const options = readOptions(template, args);
  abiNameOf(template, options);
  return options;
}

/** The asset that decodes for an instance. Throws if the template lacks it. */
export function abiNameOf(
  { name, abiName, assets }: EvmTemplate,
  { abi = abiName }: { abi?: unknown },
): string | undefined {
  if (abi === undefined || (typeof abi === "string" && Object.hasOwn(assets, abi))) return abi;
  throw new Error(`The template "${name}" has no asset named ${inspect(abi)}.`);
}

function readOptions({ name, address: preset }: EvmTemplate, args: unknown = {}): Record<string, unknown> {
  function refuse(problem: string): never {
    const everyContract = preset ? "" : " To hear every contract, pass no second argument.";
    throw new Error(`A "${name}" source ${problem} Pass { address: "0x…" }.${everyContract}`);
  }
  if (typeof args !== "object" || args === null) refuse(`needs its address in an object, not ${inspect(args)}.`);
  const abi = "abi" in args ? { abi: args.abi } : {};
  if ("address" in args) {
    const { address } = args;
    if (typeof address === "string" && /^0x[0-9a-f]{40}$/i.test(address)) return { address, ...abi };
    refuse(`needs an address of 0x and 40 hex digits, not ${inspect(address)}.`);
  }
  const stray = Object.keys(args).find((key) => (preset ? typoFor(key, ["address"]) : key !== "abi"));
  if (stray !== undefined) refuse(`was given ${inspect(stray)}, but no address.`);
  const isPlain = [Object.prototype, null].includes(Object.getPrototypeOf(args));
  return isPlain ? abi : refuse(`was given ${inspect(args, { depth: 0 })}, which has no address.`);
}
