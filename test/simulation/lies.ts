// Ways in which real endpoints give wrong answers, each of which an indexer can get past.
import { EMPTY_ACCOUNT } from "../../dist/families/evm/sources/state-probes.js";
import { seededRandom, TestChain, word } from "../support/chain.js";
import { Refusal, type ServerOptions, serveChain } from "../support/rpc-server.js";
import { stateOf } from "./oracle.js";

type Override = NonNullable<ServerOptions["override"]>;
/** `often` is true about one time in four. */
type Lie = (chain: TestChain, often: () => boolean) => Override;

const losing =
  (isLost: (height: number) => boolean): Override =>
  ({ method }, honest) =>
    method === "eth_getLogs" ? honest().filter((log) => !isLost(Number(log.blockNumber))) : undefined;
const widthOf = ({ method, params: [filter] }) =>
  method === "eth_getLogs" ? filter.toBlock - filter.fromBlock + 1 : 0;
const isCallByHash = ({ method, params }) => method === "eth_call" && typeof params[1] === "object";

const CALL_FAILURES = [
  new Refusal(-32015, "VM execution error.", "MissingTrieNodeException: missing trie node"),
  new Refusal(-32603, "Revm error: database error"),
  new Refusal(-32000, "insufficient funds for gas * price + value"),
  new Refusal(-32000, "a hiccup in words that no client has"),
];

/** Only the logs are wrong. Blooms and receipts stay true. */
const LOG_LIES: Record<string, Lie> = {
  "an index that trails the head": (chain) => losing((height) => height > chain.head - 2),
  "a replica 40 blocks behind": (chain, often) => (call, honest) =>
    widthOf(call) > 1 && often() ? losing((height) => height > chain.head - 40)(call, honest) : undefined,
  "a hole in the index": () => losing((height) => height > 40 && height <= 100),
  "one wrong empty answer": () => {
    let lies = 1;
    return (call, honest) => (widthOf(call) > 30 && honest() && lies-- > 0 ? [] : undefined);
  },
  "no logs by hash": () => (call) => (call.params[0]?.blockHash ? [] : undefined),
  "the latest logs for any hash": () => (call) => {
    if (call.method === "eth_getLogs") delete call.params[0].blockHash;
  },
};

const OTHER_LIES: Record<string, Lie> = {
  "calls that the node fails": (_, often) => {
    let failures = 0;
    return ({ method }) => {
      if (method === "eth_call" && often() && often()) throw CALL_FAILURES[failures++ % CALL_FAILURES.length];
    };
  },
  "no bytes for a call by hash": () => (call) => (isCallByHash(call) ? "0x" : undefined),
  "the latest state for any hash": () => (call) => {
    if (isCallByHash(call)) call.params[1] = "latest";
  },
  "no full blocks": () => (call) => {
    if (call.method.startsWith("eth_getBlockBy") && call.params[1]) throw new Refusal(-32008, "Response is too big");
  },
};

/** Only another endpoint can make up for these. */
const LIES_OF_A_SECOND: Record<string, Lie> = {
  "the latest block as the final one": () => (call) => {
    if (call.params[0] === "finalized") call.params[0] = "latest";
  },
  "the latest state for any block": () => (call) => {
    if (call.method === "eth_call") call.params[1] = "latest";
  },
  "stand-in headers for early blocks": () => (call, honest) => {
    const block = call.method === "eth_getBlockByNumber" && honest();
    if (block && Number(block.number) < 4) return { ...block, hash: word(0), timestamp: "0x0", transactions: [] };
  },
};

/** As Nethermind does, now and then it cuts a reply short, and says so only beside the result. */
function cuttingShort(often: () => boolean): ServerOptions["intercept"] {
  return ({ calls: [call] }) =>
    widthOf(call) > 1 && often() ? { body: { id: call.id, result: [], _streamStatus: "timeout" } } : undefined;
}

export function drawLies(pick, readsChain: boolean) {
  const anyOf = (lies) => pick(...Object.keys(lies));
  return {
    logs: pick(undefined, anyOf(LOG_LIES)),
    other: readsChain ? pick(undefined, anyOf(OTHER_LIES), anyOf(OTHER_LIES)) : undefined,
    second: pick(undefined, undefined, anyOf(LIES_OF_A_SECOND)),
    cutsShort: pick(1, 2, 3, 4, 5, 6, 7, 8) === 1,
    stranger: pick(1, 2, 3, 4, 5, 6, 7, 8) === 1,
  };
}

/** A chain's endpoints. A stranger is on another network, and answers only while no node starts, which it would stop. */
export function serveEndpoints({ seed, lies, faults }, chain: TestChain, isStarting: () => boolean) {
  const random = seededRandom(seed, chain.chainId, 0x11e5);
  const often = () => random() < 0.25;
  const call = ({ to, data }, height) => {
    const state = to === EMPTY_ACCOUNT ? "0x" : stateOf(chain, height, Number(data));
    if (state) return state;
    throw new Refusal(3, "execution reverted", "0x");
  };
  const serve = (...drawn) => {
    const overrides = drawn.flatMap((lie) => lie?.(chain, often) ?? []);
    const override = (...request) => overrides.reduce((answer, each) => answer ?? each(...request), undefined);
    return serveChain(chain, {
      ...faults(),
      call,
      override,
      intercept: lies.cutsShort ? cuttingShort(often) : undefined,
    });
  };
  const servers = [serve(LOG_LIES[lies.logs], OTHER_LIES[lies.other])];
  if (lies.second) servers.push(serve(LIES_OF_A_SECOND[lies.second]));
  const stranger = new TestChain({ chainId: chain.chainId, seed: seed + 1, head: 1000 });
  const intercept = () => (isStarting() ? { status: 503, body: "" } : undefined);
  if (lies.stranger) servers.push(serveChain(stranger, { intercept }));
  return Promise.all(servers);
}
