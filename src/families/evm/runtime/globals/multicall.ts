// Makes Multicall3 give what single calls give: also where it is not deployed, or where one call uses up the gas.

import type { Hex } from "viem";
import { loadViem } from "../libraries.js";
import { isRevert, revertDataOf } from "./reverts.js";

/** Multicall3 has this address on nearly every chain. */
export const MULTICALL = "0xca11bde05977b3631167028862be2a173976ca11";
export const AGGREGATE3 = "0x82ad56cb";

interface Transaction {
  to: string;
  data: Hex;
}

interface Returned {
  success: boolean;
  returnData: Hex;
}

export function isMulticall(transaction: unknown): transaction is Transaction {
  const { to, data } = Object(transaction) as Partial<Transaction>;
  return data?.startsWith(AGGREGATE3) === true && to?.toLowerCase() === MULTICALL;
}

export async function multicall(
  transaction: Transaction,
  call: (transaction: Transaction) => unknown,
): Promise<unknown> {
  const { decodeFunctionData, decodeFunctionResult, encodeFunctionResult, multicall3Abi: abi } = loadViem();
  const decoded = decodeFunctionData({ abi, data: transaction.data });
  const calls = decoded.functionName === "aggregate3" ? decoded.args[0] : [];
  if (calls.some(({ allowFailure }) => !allowFailure)) return call(transaction);

  async function outcomeOf(each: Transaction): Promise<Returned> {
    try {
      return { success: true, returnData: (await call(each)) as Hex };
    } catch (error) {
      if (!isRevert(error)) throw error;
      return { success: false, returnData: (revertDataOf(error) ?? "0x") as Hex };
    }
  }

  const { success, returnData: data } = await outcomeOf(transaction);
  const together = success && data !== "0x" ? decodeFunctionResult({ abi, functionName: "aggregate3", data }) : [];
  // A failure without data may only mean that the calls before it left no gas.
  const isSettled = (index: number): boolean => together[index]?.success || together[index]?.returnData.length > 2;
  if (together.length > 0 && calls.every((_, index) => isSettled(index))) return data;
  const result = await Promise.all(
    calls.map(({ target, callData }, index) =>
      isSettled(index) ? together[index] : outcomeOf({ ...transaction, to: target, data: callData }),
    ),
  );
  return encodeFunctionResult({ abi, functionName: "aggregate3", result });
}
