// The globals `api` and `unsafeApi`: CosmJS's client, on calls that Chainloom makes.

import type { CometClient } from "@cosmjs/tendermint-rpc";
import type { BlockAccess } from "../../../chain/blocks.js";
import type { RuntimeContext } from "../../../chain/runtime.js";
import { lazyRequire } from "../../../common/lazy-require.js";
import { openEnvelope } from "../blocks/envelope.js";
import { areBase64, eventListsOf } from "../blocks/events.js";
import { summaryOf } from "../blocks/items.js";
import { BLOCK_PART, RESULTS_PART } from "../blocks/model.js";
import type { RpcBlock, RpcEvent, RpcResults, RpcSearch } from "../blocks/replies.js";
import type { Any, IndexedTx } from "./arguments.js";
import { bytesOf, textEventOf, txHashOf } from "./formats.js";
import type { ViewContext } from "./views.js";

type Context = Pick<RuntimeContext, "manifest" | "chain" | "work" | "block">;

/** These take a height, and the answer for one never changes. */
const PINNED_METHODS = ["abci_query", "validators", "block", "block_results", "commit"];

const loadCosmWasm = lazyRequire<typeof import("@cosmjs/cosmwasm-stargate")>("@cosmjs/cosmwasm-stargate");
const loadComet = lazyRequire<typeof import("@cosmjs/tendermint-rpc")>("@cosmjs/tendermint-rpc");
const loadAbci = lazyRequire<typeof import("cosmjs-types/cosmos/base/abci/v1beta1/abci.js")>(
  "cosmjs-types/cosmos/base/abci/v1beta1/abci",
);

export function createApi(context: Context, view: ViewContext): object {
  const { work, block } = context;
  return Object.assign(Object.defineProperty(createClient(context, block), "height", { get: () => block().height }), {
    getHeight: async () => block().height,
    searchTx: () => work.track(transactionsOf(block(), view.handlerKey)),
  });
}

export function createUnsafeApi(context: Context, { decoder: { registry } }: ViewContext): object {
  return Object.assign(
    createClient(context, () => undefined),
    { registry },
  );
}

function createClient({ manifest, chain }: Context, blockOf: () => BlockAccess | undefined): object {
  class Client extends loadCosmWasm().CosmWasmClient {
    constructor(comet: CometClient) {
      super(comet);
    }

    override async getChainId(): Promise<string> {
      return manifest.chainId;
    }

    async queryAbci(path: string, request: Uint8Array): Promise<Uint8Array> {
      return (await this.forceGetQueryClient().queryAbci(path, request)).value;
    }

    blockInfo(height?: number): Promise<object> {
      return this.forceGetCometClient().block(height);
    }

    blockResults(height?: number): Promise<object> {
      return this.forceGetCometClient().blockResults(height);
    }

    async validators(): Promise<readonly object[]> {
      return (await this.forceGetCometClient().validatorsAll()).validators;
    }
  }
  const comet = loadComet().Comet38Client.create({
    execute: async ({ id, method, params }) => ({
      jsonrpc: "2.0",
      id,
      result: await request(chain, method, { ...params }, blockOf()),
    }),
    disconnect() {},
  });
  return new Client(comet);
}

async function request(
  chain: Context["chain"],
  method: string,
  params: Record<string, unknown>,
  block?: BlockAccess,
): Promise<unknown> {
  if (method.startsWith("broadcast")) throw new Error("A handler cannot send a transaction.");
  const { height, ...others } = params;
  const asked = Number(height) || block?.height;
  if (block && asked !== undefined && asked > block.height) {
    throw new Error(
      `Block ${asked} comes after block ${block.height}, which is being handled. Only unsafeApi can read it.`,
    );
  }
  const isPinned = block && asked === block.height && PINNED_METHODS.includes(method);
  const result = await (isPinned ? chain.request(method, others, block) : chain.request(method, params));
  if (method === "block_results") return resultsAsText(structuredClone(result) as RpcResults);
  if (method !== "tx_search") return result;
  // The index also has transactions that are yet to come.
  const { txs, total_count } = structuredClone(result) as RpcSearch;
  const known = (txs ?? []).filter((found) => !block || Number(found.height) <= block.height);
  putAsText(known.map(({ tx_result }) => tx_result.events));
  return { txs: known, total_count: known.length < (txs?.length ?? 0) ? String(known.length) : total_count };
}

/** CosmJS is told that every node is of CometBFT 0.38, whose attributes are text. */
function putAsText(lists: (RpcEvent[] | null | undefined)[]): void {
  const base64 = areBase64(lists);
  for (const event of lists.flatMap((events) => events ?? [])) Object.assign(event, textEventOf(event, base64));
}

function resultsAsText(results: RpcResults): RpcResults {
  putAsText(eventListsOf(results));
  const { begin_block_events: begin, end_block_events: end, finalize_block_events: finalize } = results;
  return { ...results, finalize_block_events: [begin, end, finalize].flatMap((events) => events ?? []) };
}

/** From the block itself, since a node's index may lack them. */
async function transactionsOf(block: BlockAccess, handlerKey: number): Promise<IndexedTx[]> {
  const [body, outcome] = await Promise.all([block.part(BLOCK_PART, handlerKey), block.part(RESULTS_PART, handlerKey)]);
  const results = outcome.json<RpcResults>();
  const base64 = areBase64(eventListsOf(results));
  return (body.json<RpcBlock>().block.data.txs ?? []).map(openEnvelope).map(({ raw }, txIndex) => {
    const result = results.txs_results?.[txIndex] ?? {};
    const { code, gasUsed, gasWanted } = summaryOf(result);
    return {
      txIndex,
      height: block.height,
      hash: txHashOf(raw),
      code,
      rawLog: result.log ?? "",
      tx: bytesOf(raw, "base64"),
      gasUsed: BigInt(gasUsed),
      gasWanted: BigInt(gasWanted),
      msgResponses: responsesIn(bytesOf(result.data ?? "", "base64")),
      events: (result.events ?? []).map((event) => textEventOf(event, base64)),
    };
  });
}

/** Some chains put other bytes into a transaction's data. */
function responsesIn(data: Uint8Array): Any[] {
  try {
    return loadAbci().TxMsgData.decode(data).msgResponses;
  } catch {
    return [];
  }
}
