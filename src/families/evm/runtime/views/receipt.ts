import { extraFieldsOf } from "../../sync/log-codec.js";
import type { ChainLog, RpcLog, RpcReceipt } from "../../sync/types.js";
import { BigNumber } from "../abi/big-number.js";
import { formatField, formatsOf, jsonWithout, toAddress, toBigInt, toNumber } from "./formats.js";
import { Log } from "./log.js";
import type { ParentBlock } from "./types.js";

const FORMATS = formatsOf(
  [toAddress, "to from contractAddress"],
  [toNumber, "transactionIndex blockNumber type"],
  [toBigInt, "gasUsed cumulativeGasUsed effectiveGasPrice"],
  [(raw) => toNumber(raw) !== 0, "status"],
);

/** The OP Stack's fees, for receipts that have them. */
const FEE_FORMATS = formatsOf(
  [(raw) => raw && BigNumber.of(toBigInt(raw)), "l1Fee l1GasPrice l1GasUsed"],
  [(raw) => raw && Number(raw), "l1FeeScalar"],
);
const ALL_FORMATS = new Map([...FORMATS, ...FEE_FORMATS]);

const toJSON = jsonWithout();

/** An `EthereumReceipt`. */
export function formatReceipt(receipt: RpcReceipt, view: ParentBlock): object {
  const { logs, ...fields } = receipt;
  const keys = [...FORMATS.keys(), ...Object.keys(fields)];
  return {
    ...Object.fromEntries(keys.map((key) => [key, formatField(ALL_FORMATS, fields, key)])),
    logs: logs.map((log) => new Log(view, toChainLog(log))),
    ...(fields.status === undefined || fields.status === null ? {} : { byzantium: true }),
    toJSON,
  };
}

export function toChainLog(log: RpcLog): ChainLog {
  return {
    address: log.address.toLowerCase(),
    topics: log.topics.map((topic) => topic.toLowerCase()),
    data: log.data.toLowerCase(),
    transactionHash: log.transactionHash,
    transactionIndex: toNumber(log.transactionIndex),
    logIndex: toNumber(log.logIndex),
    extra: extraFieldsOf(log),
  };
}
