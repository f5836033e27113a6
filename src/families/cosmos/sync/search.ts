// `tx_search` finds the blocks that have a type of message, in an index that may be off, trimmed or behind, or may word
// the type otherwise. So each answer comes with controls: blocks whose transactions the same index must show.

import type { HeightRange } from "../../../chain/blocks.js";
import { expectRpcError } from "../../../rpc/error.js";
import type { RpcClient, Send } from "../../../rpc/types.js";
import { openEnvelope } from "../blocks/envelope.js";
import { areBase64, flatAttributes } from "../blocks/events.js";
import type { RpcBlockMeta, RpcSearch } from "../blocks/replies.js";
import type { Filter } from "../blocks/selection.js";
import { type CometNode, METAS_PER_CALL } from "./node.js";

const BLOCKS_BETWEEN_CONTROLS = 200;
const TXS_PER_CONTROL = 5;
/** One page. With more matches, reading every block costs little more. */
const MAX_MATCHES = 100;
/** Up to SDK 0.46, a chain's own module could name its messages freely. These never did after 0.42. */
const STOCK_TYPE = /^\/(cosmos|ibc|cosmwasm)\./;

type Found = NonNullable<RpcSearch["txs"]>[number];

/** The types to search for, if that finds all that the filter selects. A failed transaction's messages are not indexed. */
export function searchedTypes(filter: Filter): string[] | undefined {
  const types = filter.map(({ message, succeeded }) => succeeded && message);
  return types.every((type) => type !== undefined) ? [...new Set(types)] : undefined;
}

export interface SearchRequest extends HeightRange {
  signal: AbortSignal;
  /** Lower for the endpoints to prefer. */
  effort(endpoint: { name: string }): number;
}

/** Undefined if the endpoint that was asked has no index that can be believed for this range. */
export async function searchHeights(
  rpc: RpcClient,
  node: CometNode,
  types: string[],
  request: SearchRequest,
): Promise<{ endpoint: string; heights: number[] } | undefined> {
  const { from, to, signal, effort } = request;
  const controls = await controlsOf(node, request);
  if (!controls) return undefined;
  const route = { method: "tx_search", height: to, oldest: from, signal, effort, attempts: 1 };
  return rpc
    .route(route, async (endpoint, send) => {
      const shown = await Promise.all(
        controls.map(({ header }) => search(send, `tx.height=${header.height}`, TXS_PER_CONTROL)),
      );
      const isWhole = shown.every(({ total }, at) => total === Number(controls[at].num_txs));
      const succeeded = shown.map(({ txs }) => txs.filter(({ tx_result }) => !tx_result.code));
      // The oldest control must tell, since it is older chains that word types otherwise.
      const isTelling = succeeded[0].length > 0 && succeeded.flat().every((found) => indexesTypes(found, types));
      if (!isWhole || !isTelling) return undefined;
      const answers = await Promise.all(
        types.map((type) =>
          search(send, `message.action='${type}' AND tx.height>=${from} AND tx.height<=${to}`, MAX_MATCHES),
        ),
      );
      const heights = new Set(answers.flatMap(({ txs }) => txs.map(({ height }) => Number(height))));
      const isSound =
        answers.every(({ txs, total }) => txs.length === total) && [...heights].every((at) => at >= from && at <= to);
      return isSound ? { endpoint: endpoint.name, heights: [...heights].sort((a, b) => a - b) } : undefined;
    })
    .catch((error) => void expectRpcError(error));
}

/** The range's first and last blocks with transactions, and some between. Undefined unless both are near its ends. */
async function controlsOf(node: CometNode, { from, to, signal }: SearchRequest): Promise<RpcBlockMeta[] | undefined> {
  const last = Math.max(from, to - METAS_PER_CALL + 1);
  const starts: number[] = [];
  for (let start = from; start < last; start += BLOCKS_BETWEEN_CONTROLS) starts.push(start);
  const windows = await Promise.all(
    [starts[0] ?? from, ...starts.slice(1), last].map(async (start) => {
      const end = Math.min(to, start + METAS_PER_CALL - 1);
      const metas = await node.metas({ from: start, to: end }, { signal });
      const inOrder = Array.from({ length: end - start + 1 }, (_, at) => metas.get(start + at));
      return inOrder.every((meta) => meta !== undefined) ? inOrder.filter(({ num_txs }) => Number(num_txs) > 0) : [];
    }),
  );
  const newest = windows.pop()?.at(-1);
  return newest && windows[0].length > 0 ? [...windows.flatMap((busy) => busy.slice(0, 1)), newest] : undefined;
}

async function search(send: Send, query: string, count: number): Promise<{ txs: Found[]; total: number }> {
  const { result } = await send("tx_search", {
    query,
    prove: false,
    page: "1",
    per_page: String(count),
    order_by: "asc",
  });
  const { txs, total_count } = Object(result) as Partial<RpcSearch>;
  return {
    txs: Array.isArray(txs) ? txs.filter((found) => found?.tx && found.tx_result) : [],
    total: Number(total_count),
  };
}

/** Whether the node indexed this transaction under its messages' type URLs, and would do so with `wanted`. */
function indexesTypes({ tx, tx_result: { events, log } }: Found, wanted: string[]): boolean {
  const base64 = areBase64([events]);
  const actions = (events ?? []).flatMap(({ type, attributes }) => {
    const indexed = type === "message" ? (attributes ?? []).filter(({ index }) => index) : [];
    const flat = flatAttributes({ type, attributes: indexed }, base64);
    return flat.filter((_, at) => at % 2 === 1 && flat[at - 1] === "action");
  });
  const isModern = !log || log.startsWith('[{"msg_index"');
  const hasOwnTypes = openEnvelope(tx).types?.every((type) => actions.includes(type)) ?? false;
  return hasOwnTypes && (isModern || wanted.every((type) => STOCK_TYPE.test(type)));
}
