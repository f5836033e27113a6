// The JSON-RPC methods of a node that holds a TestChain.
import type { RpcLog } from "../../src/families/evm/sync/types.js";
import { quantity, type TestChain, word } from "./chain.js";

/** Rendered logs are kept up to this size, so that asking again costs almost nothing. */
const RENDERED_BYTES = 400_000_000;

export interface RpcCall {
  id?: number | string | null;
  method: string;
  params: unknown[];
}

export interface LogFilter {
  address?: string | string[];
  topics?: (string | string[] | null)[];
  fromBlock?: string;
  toBlock?: string;
  blockHash?: string;
}

/** Throw it to answer a call with a JSON-RPC error. */
export class Refusal extends Error {
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export interface NodeOptions {
  /** The limits of one `eth_getLogs`. */
  maxRange?: number;
  maxLogs?: number;
  maxAddresses?: number;
  /** Cuts `eth_getLogs` off at this many logs, without saying so. */
  truncateAt?: number;
  /** False refuses the `finalized` and `safe` tags. */
  finalityTags?: boolean;
  /** Answers `eth_call` at the end of block `height`. Throw a `Refusal` with code 3 to revert. */
  call?(transaction: { to: string; data: string }, height: number): string;
}

interface RenderedBlock {
  fork: number;
  /** The logs as JSON, with commas between. */
  json: string;
  count: number;
  addresses: string[];
  signatures: string[];
}

const renderings = new WeakMap<TestChain, { bytes: number; blocks: Map<number, RenderedBlock> }>();

/** Undefined for a block without logs. */
function render(chain: TestChain, height: number, maxBytes = RENDERED_BYTES): RenderedBlock | undefined {
  const rendering = renderings.get(chain) ?? { bytes: 0, blocks: new Map<number, RenderedBlock>() };
  const fork = chain.fork(height);
  const kept = rendering.blocks.get(height);
  if (kept?.fork === fork) return kept;
  const logs = chain.logs(height);
  if (logs.length === 0) return undefined;
  const block = {
    fork,
    json: JSON.stringify(logs).slice(1, -1),
    count: logs.length,
    addresses: [...new Set(logs.map((log) => log.address))],
    signatures: [...new Set(logs.map((log) => log.topics[0]))],
  };
  rendering.bytes += block.json.length;
  if (rendering.bytes < maxBytes) rendering.blocks.set(height, block);
  renderings.set(chain, rendering);
  return block;
}

/** Blocks and transactions as JSON, by hash. A block with its transactions is under its hash and a plus. */
const bodies = new WeakMap<TestChain, Map<unknown, string>>();

/** Renders the chain's logs ahead, and its blocks if asked, so that a benchmark does not time the server. */
export function prerender(chain: TestChain, { maxBytes = RENDERED_BYTES, blocks = false } = {}): void {
  for (let height = 1; height <= chain.head && (renderings.get(chain)?.bytes ?? 0) < maxBytes; height++) {
    render(chain, height, maxBytes);
  }
  if (!blocks) return;
  const byHash = new Map<unknown, string>();
  for (let height = 1; height <= chain.head; height++) {
    byHash.set(chain.hash(height), JSON.stringify(chain.block(height)));
    byHash.set(`${chain.hash(height)}+`, JSON.stringify(chain.block(height, true)));
    for (const transaction of chain.transactions(height)) byHash.set(transaction.hash, JSON.stringify(transaction));
  }
  bodies.set(chain, byHash);
}

function matcher(wanted: string | string[] | null | undefined): (value: string | undefined) => boolean {
  const values = new Set([wanted ?? []].flat().map((value) => value.toLowerCase()));
  return (value) => values.size === 0 || (value !== undefined && values.has(value));
}

function getLogs(chain: TestChain, from: number, to: number, filter: LogFilter, options: NodeOptions): string {
  const { maxLogs = Number.POSITIVE_INFINITY, truncateAt } = options;
  const wantsAddress = matcher(filter.address);
  const wantsTopic = (filter.topics ?? []).map(matcher);
  const wants = (log: RpcLog) => wantsAddress(log.address) && wantsTopic.every((has, at) => has(log.topics[at]));
  const onlySignature = (filter.topics ?? []).slice(1).every((topic) => topic === null);
  const parts: string[] = [];
  let count = 0;
  for (let height = from; height <= to; height++) {
    const block = render(chain, height);
    if (!block?.addresses.some(wantsAddress)) continue;
    if (onlySignature && block.addresses.every(wantsAddress) && block.signatures.every(wantsTopic[0] ?? (() => true))) {
      parts.push(block.json);
      count += block.count;
    } else {
      const logs = (JSON.parse(`[${block.json}]`) as RpcLog[]).filter(wants);
      if (logs.length > 0) parts.push(JSON.stringify(logs).slice(1, -1));
      count += logs.length;
    }
    if (count > maxLogs) throw new Refusal(-32005, `the filter matches more than ${maxLogs} logs`);
  }
  const json = `[${parts.join(",")}]`;
  return truncateAt && count > truncateAt ? JSON.stringify(JSON.parse(json).slice(0, truncateAt)) : json;
}

/** The result of `call` as JSON text, from a node whose newest block is `head`. Throws a `Refusal`. */
export function answer(chain: TestChain, head: number, { method, params }: RpcCall, options: NodeOptions): string {
  function heightOf(block: unknown = "latest"): number | undefined {
    if (typeof block === "object") return heightOf(Object.values(block ?? {}).find((it) => typeof it === "string"));
    const name = String(block);
    if (name.length === 66) return chain.locate(name)?.height;
    if (name === "latest" || name === "pending") return head;
    if (name === "earliest") return 0;
    if (name !== "finalized" && name !== "safe") return Number(name);
    if (options.finalityTags === false) throw new Refusal(-32602, `this node has no ${name} block`);
    return Math.max(0, head - chain.finality);
  }

  function atBlock(block: unknown, read: (height: number) => unknown, key?: (height: number) => unknown): string {
    const height = heightOf(block);
    if (height === undefined || !(height <= head)) return "null";
    return bodies.get(chain)?.get(key?.(height)) ?? JSON.stringify(read(height) || null);
  }

  function knownHeight(block: unknown): number {
    const height = heightOf(block);
    if (height === undefined || height > head) throw new Refusal(-32000, "unknown block");
    return height;
  }

  function logs(filter: LogFilter): string {
    const from = filter.blockHash ? knownHeight(filter.blockHash) : Number(heightOf(filter.fromBlock));
    const to = filter.blockHash ? from : Number(heightOf(filter.toBlock));
    const { maxRange = Number.POSITIVE_INFINITY, maxAddresses = Number.POSITIVE_INFINITY } = options;
    if (!(from <= to)) throw new Refusal(-32602, "fromBlock is after toBlock");
    if (to - from + 1 > maxRange) throw new Refusal(-32005, `a range may span at most ${maxRange} blocks`);
    if ([filter.address ?? []].flat().length > maxAddresses) throw new Refusal(-32602, "too many addresses in filter");
    // Like many real nodes, it says nothing about the blocks past its head.
    return getLogs(chain, from, Math.min(to, head), filter, options);
  }

  const [first, second] = params;
  switch (method) {
    case "eth_chainId":
      return JSON.stringify(quantity(chain.chainId));
    case "net_version":
      return JSON.stringify(String(chain.chainId));
    case "eth_blockNumber":
      return JSON.stringify(quantity(head));
    case "eth_getLogs":
      return logs(first as LogFilter);
    case "eth_getBlockByNumber":
    case "eth_getBlockByHash":
      return atBlock(
        first,
        (height) => chain.block(height, second === true),
        (height) => chain.hash(height) + (second === true ? "+" : ""),
      );
    case "eth_getBlockReceipts":
      return atBlock(first, (height) => chain.receipts(height));
    case "eth_getTransactionByHash":
      return atBlock(
        first,
        (height) => chain.transactions(height).find(({ hash }) => hash === first),
        () => first,
      );
    case "eth_getTransactionByBlockHashAndIndex":
      return atBlock(first, (height) => chain.transactions(height)[Number(second)]);
    case "eth_getTransactionReceipt":
      return atBlock(first, (height) => chain.receipts(height).find((receipt) => receipt.transactionHash === first));
    case "eth_call":
      // The only code that it runs is that which asks for NUMBER and TIMESTAMP.
      if ((first as { data?: string }).data?.startsWith("0x4360")) {
        return JSON.stringify(word(knownHeight(second)) + word(chain.time(knownHeight(second))).slice(2));
      }
      return JSON.stringify(options.call?.(first as { to: string; data: string }, knownHeight(second)) ?? "0x");
    default:
      throw new Refusal(-32601, `no such method: ${method}`);
  }
}
