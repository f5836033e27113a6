import type { Contract, utils } from "ethers";
import { codeOf } from "../../../../../common/errors.js";
import { checksumAddress } from "../../abi/keccak.js";
import { encoderOf } from "./arguments.js";
import { type BigNumberClass, replyReaderOf } from "./replies.js";

/** Calls one function at an address. Gives undefined, having done nothing, if the arguments are not plain. */
export type QuickRead = (address: string, args: unknown[]) => Promise<unknown> | undefined;

/** The view and pure functions whose inputs are all one word, by the keys under which a contract has them. */
export function quickReadsOf(model: Contract, bigNumbers: BigNumberClass): Map<string | symbol, QuickRead> {
  const reads = new Map<string | symbol, QuickRead>();
  for (const [signature, fragment] of Object.entries(model.interface.functions)) {
    // ethers turns an ABI's `gas` into a limit for the call.
    const read = fragment.constant && !fragment.gas && quickReadOf(model, fragment, bigNumbers);
    if (!read) continue;
    reads.set(signature, read);
    if (model[fragment.name] === model[signature]) reads.set(fragment.name, read);
  }
  return reads;
}

function quickReadOf(
  { interface: abi, provider }: Contract,
  fragment: utils.FunctionFragment,
  bigNumbers: BigNumberClass,
): QuickRead | undefined {
  const { inputs, outputs = [] } = fragment;
  const encoders = inputs.map(({ type }) => encoderOf(type));
  if (!encoders.every((encoder) => encoder !== undefined)) return undefined;
  const readReply = replyReaderOf(outputs, bigNumbers);
  let selector: string | undefined;

  async function call(address: string, args: unknown[], data: string): Promise<unknown> {
    const transaction = { data, to: checksumAddress(address) };
    const reply = await provider.call(transaction);
    try {
      const values = readReply?.(reply) ?? abi.decodeFunctionResult(fragment, reply);
      return outputs.length === 1 ? values[0] : values;
    } catch (error) {
      // As an ethers contract does.
      if (codeOf(error) === "CALL_EXCEPTION") Object.assign(error as Error, { address, args, transaction });
      throw error;
    }
  }

  return (address, args) => {
    if (args.length !== encoders.length) return undefined;
    selector ??= abi.getSighash(fragment);
    let data = selector;
    for (let at = 0; at < args.length; at++) {
      const word = encoders[at](args[at]);
      if (word === undefined) return undefined;
      data += word;
    }
    return call(address, args, data);
  };
}
