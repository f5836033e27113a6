import type { BlockAccess, BlockRef, HeldPart, PartName } from "../../../../chain/blocks.js";
import { toQuantity } from "../../../../common/quantity.js";
import type { Params } from "../../../../rpc/dialect.js";
import { emptyBlock } from "../../../../sync/payload/blocks.js";
import { wholeBlockOf } from "../../../../tooling/testing/whole-block.js";
import { toChainLog } from "../../runtime/views/receipt.js";
import { BLOCK, LOGS } from "../../sync/block.js";
import type { ChainTrace, RpcBlock, RpcLog, RpcReceipt, RpcTransaction } from "../../sync/types.js";

export interface WholeBlock {
  block: RpcBlock<RpcTransaction>;
  logs: RpcLog[];
  traces: readonly ChainTrace[];
  receipt(hash: string): Promise<RpcReceipt>;
}

export function toChainBlock({ block, logs: rpcLogs, traces, receipt }: WholeBlock): BlockAccess {
  const logs = rpcLogs.map(toChainLog);
  const header = { height: Number(block.number), hash: block.hash, timeMs: Number(block.timestamp) * 1000 };
  const held = (name: PartName): HeldPart =>
    name.kind === LOGS.kind ? partOf(header, LOGS, logs) : partOf(header, BLOCK, block);
  const part = async (name: PartName): Promise<HeldPart> => partOf(header, name, await receipt(name.id));
  return wholeBlockOf({ ...emptyBlock(header), ...header }, [...logs, ...traces], held, part);
}

function partOf({ height }: BlockRef, name: PartName, value: unknown): HeldPart {
  return { ...name, height, bytes: Buffer.alloc(0), json: <Value>() => value as Value };
}

/** The parameters of a call that reads the state at `block`, if there is one. */
export function pinned(params: Params, block: BlockAccess | undefined): unknown[] {
  return [...Object.values(params), ...(block ? [toQuantity(block.height)] : [])];
}
