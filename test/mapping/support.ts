// Runs a mapping on the blocks of a TestChain, and notes what it asks of sync.

import { join } from "node:path";
import { pino } from "pino";
import { parseAbi } from "viem";
import { toChainLog } from "../../src/families/evm/runtime/views/receipt.js";
import { createMapping, loadMappingFamily } from "../../src/mapping/mapping.js";
import { emptyBlock } from "../../src/sync/payload/blocks.js";
import { makePart, ParsedPart } from "../../src/sync/payload/payload.js";
import { wholeBlockOf } from "../../src/tooling/testing/whole-block.js";
import { TestChain, TOKEN, TRANSFER, word } from "../support/chain.js";
import { writeFiles } from "../support/cli.js";
import { fakeManifest } from "../support/manifest.js";

const ERC20 = parseAbi([
  "event Transfer(address indexed from, address indexed to, uint256 value)",
  "function transfer(address to, uint256 value)",
]);

export const evmFamily = await loadMappingFamily({ family: "ethereum" });

/** A block that has no part at hand. */
export const fakeBlock = (height, items = [], hash = word(height)) =>
  wholeBlockOf(emptyBlock({ height, hash }), items, () => undefined);

export const onLog = (name, topics: (string | null)[] = [TRANSFER]) => ({ kind: "log", name, topics });
export const onCall = (name, filter?) => ({ kind: "transaction", name, filter });
export const onBlock = (name, filter = {}) => ({ kind: "block", name, ...filter });

/** `handlers` are functions of the test, which the bundle forwards to, unless `code` is the bundle. */
export function setUp({
  sources,
  templates = [],
  contents = undefined,
  handlers = {},
  code = undefined,
  chainId = 1,
  request = undefined,
  runnerOptions = {},
  store = undefined,
  env = {},
}) {
  const hook = `handlers${Math.random()}`;
  globalThis[hook] = handlers;
  const root = writeFiles({ "index.js": code ?? `Object.assign(exports, globalThis[${JSON.stringify(hook)}]);` });
  let key = 0;
  const complete = (source) => ({
    abiName: "erc20",
    assets: { erc20: { abi: source.abi ?? ERC20 } },
    mappingFile: join(root, "index.js"),
    ...source,
    handlers: source.handlers.map((handler) => ({ key: key++, ...handler })),
  });
  const dataSources = sources.map((source) => complete({ address: TOKEN, startBlock: 1, ...source }));
  const manifest = fakeManifest({
    chainId: String(chainId),
    dataSources,
    templates: templates.map(complete),
    runnerOptions,
  });
  const chain = new TestChain({ chainId, contents });
  const fetched: string[] = [];
  const warnings: string[] = [];
  const watched: unknown[][] = [];
  const mapping = createMapping({
    manifest,
    family: evmFamily,
    store,
    env,
    logger: pino({ level: "warn" }, { write: (line) => warnings.push(JSON.parse(line).msg) }),
    chain: { watch: (...watch) => watched.push(watch), request },
    onCall() {},
  });
  mapping.reset([], {});

  /** Like sync, it has only the logs of watched addresses until it is asked to complete them. */
  function run(height: number, recorded?) {
    const whole = recorded?.block ?? chain.block(height, true);
    const receipts = recorded?.receipts ?? chain.receipts(height);
    const every = (recorded ? receipts.flatMap(({ logs }) => logs) : chain.logs(height)).map(toChainLog);
    const wanted = () => {
      const addresses = new Set([...dataSources.map(({ address }) => address), ...watched.map((watch) => watch[1])]);
      return every.filter(({ address }) => addresses.has(address) || addresses.has(undefined));
    };
    const parts = {
      header: () => whole,
      block: () => whole,
      logs: () => every,
      transaction: (hash) => whole.transactions.find((each) => each.hash === hash),
      receipt: (hash) => receipts.find((each) => each.transactionHash === hash),
    };
    function partNow({ kind, id }, handlerKey) {
      fetched.push(`${{ block: "transactions", logs: "allLogs" }[kind] ?? kind} ${handlerKey}`);
      return new ParsedPart(makePart(height, { kind, id }, parts[kind](id)));
    }
    const timeMs = Number(whole.timestamp) * 1000;
    const block = {
      ...fakeBlock(height, wanted(), whole.hash),
      knownTimeMs: undefined,
      timeMs(handlerKey) {
        fetched.push(`time ${handlerKey}`);
        return timeMs;
      },
      partNow,
      part: async (name, handlerKey) => partNow(name, handlerKey),
    };
    const segment = {
      async complete() {
        block.items = wanted();
      },
      comingAbove: (above) =>
        above > height ? [] : [{ height: height + 1, items: chain.logs(height + 1).map(toChainLog) }],
    };
    return mapping.runBlock(block, segment);
  }
  return { mapping, run, chain, fetched, warnings, watched, root };
}
