// Tells a call that ran and failed in the EVM from one that the endpoint failed to run.

import type { RpcMeaning, WordedRefusal } from "../../../rpc/dialect.js";

const EXECUTES = /^eth_(call|estimateGas|createAccessList)$/;
const EXECUTION_REVERTED = 3;
const REVERT = /revert(?!ing)/i;
/** The halts that depend on the gas and memory that the node allows a call. */
const OUT_OF_GAS = /out ?of ?gas|insufficient.gas|gas required exceeds|out of memory: memory limit/i;

/** The exceptional halts in each client's words, in lower case. A halt that several share is listed once. */
const HALTS = [
  // geth and Erigon (vm/errors.go)
  /invalid (opcode|jump|code|retsub|subroutine)|stack (underflow|limit reached)|write protection|max call depth/,
  /(gas|nonce) ?uint64 ?overflow|return data out of bounds|address collision|max (init)?code size/,
  // reth, which prints revm's HaltReason
  /\bevm ?error:? ?(opcodenotfound|invalid|notactivated|stack|outof|create|precompile|nonce|overflow|state|call)/,
  // Nethermind (EvmExceptionType), by name and by description
  /bad ?(instruction|jump)|stack ?(over|under)flow(?!exception)|invalid(jump|code|subroutine|feopcode)/,
  /(access|static ?call) ?violation(?!exception)|address ?out ?of ?range|precompile ?(failure|error)/,
  /transaction ?collision|calldepthexceeded/,
  // Besu (ExceptionalHaltReason)
  /illegal.state.change|out of stack|(\(|^)out of bounds|code is (too large|invalid)|invalid.operation(?! ?exception)\b/,
];
const LACKS_FUNDS = /insufficient (funds|balance|sender balance)|not ?enough ?balance|exceeds account balance/;
const GAS_TOO_LOW = /intrinsic gas/;
/** The node's storage or process has failed under a running call. */
const NODE_FAULT = /database|\bdb\b|i\/o error|mdbx|rocksdb|leveldb|pebble|ibs fatal|handler crashed|\bpanic|aborted/;

/** Another node may allow the call more gas. */
export function ranOutOfGas(message: string): boolean {
  return OUT_OF_GAS.test(message) && !REVERT.test(message);
}

/** A contract chooses the words of its revert, so they must not be read as the provider's. */
export function describesRevert(method: string, { code, message, data }: WordedRefusal): boolean {
  if (!EXECUTES.test(method)) return false;
  const hasBytes = /^0x[\da-f]*$/.test(data);
  // Nethermind says it in `data`, and so does a proxy that wraps the node's error.
  const saysSo = REVERT.test(message) || /^(revert|err: 0x)|execution reverted/.test(data);
  return saysSo || (hasBytes && (code === EXECUTION_REVERTED || /vm execution error/.test(message)));
}

/** The meaning of a refusal that is no revert. Undefined if it has no words that are particular to running a call. */
export function meaningOfHalt(
  method: string,
  transaction: unknown,
  { message, data }: WordedRefusal,
): RpcMeaning | undefined {
  if (!EXECUTES.test(method)) return undefined;
  const text = `${message} ${data}`.trim();
  if (NODE_FAULT.test(text) && !/timeout/.test(text)) return "server-error";
  if (OUT_OF_GAS.test(text) || HALTS.some((halt) => halt.test(text))) return "execution-failed";
  const { value, gas, gasPrice, maxFeePerGas } = Object(transaction) as Record<string, unknown>;
  // A call that offers no money and sets no gas cannot lack either, unless the node makes up a price or a limit.
  const isOwnFault = (...offers: unknown[]): RpcMeaning =>
    offers.some((offer) => Number(offer) > 0) ? "execution-failed" : "method-unsupported";
  if (GAS_TOO_LOW.test(text)) return isOwnFault(gas);
  const isAboutGas = /gas|transfer|sender|up-?front|notenough/.test(text);
  return LACKS_FUNDS.test(text) && isAboutGas ? isOwnFault(value, gasPrice, maxFeePerGas) : undefined;
}
