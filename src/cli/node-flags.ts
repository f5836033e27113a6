// The flags of the commands that index.

import { type Command, InvalidArgumentError, Option } from "commander";
import type { HistoryMode } from "../database/types.js";
import type { NodeSettings } from "../service/settings.js";
import {
  addTlsFlags,
  asService,
  booleanFlag,
  listFlag,
  numberFlag,
  otherSpelling,
  parseBoolean,
  type TlsFlags,
} from "./flags.js";

const MEGABYTE = 1024 * 1024;
const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

export interface ProjectFlags extends TlsFlags {
  subquery?: string[];
  envFile?: string[];
  dbSchema?: string;
  subqueryName?: string;
}

export interface IndexingFlags extends ProjectFlags {
  networkEndpoint?: string[];
  networkEndpointConfig?: string[];
  primaryNetworkEndpoint?: string;
  primaryNetworkEndpointConfig?: string;
  multiChain?: boolean;
  ordered?: boolean;
  historical?: HistoryMode;
  disableHistorical?: boolean;
  historyRetention?: NodeSettings["retention"];
  unfinalizedBlocks?: boolean;
  blockConfirmations?: number;
  timeout: number;
  queryLimit: number;
  storeCacheSize?: number;
  guess: boolean;
  deferIndexes?: boolean;
  cache: boolean;
  cacheDir?: string;
  cacheSize: number;
  adminToken?: string;
  ipfs?: string;
  trustDeployment?: boolean;
  host: string;
  port?: number;
}

function parseHistory(text: string): HistoryMode {
  if (/^height$/i.test(text)) return "height";
  if (/^time(stamp)?$/i.test(text)) return "time";
  try {
    return parseBoolean(text) ? "height" : "off";
  } catch {
    throw new InvalidArgumentError("Write height, timestamp or false.");
  }
}

function parseRetention(text: string): NodeSettings["retention"] {
  const [, digits, unit] = /^(\d+) *([smhdw]?)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!digits) throw new InvalidArgumentError("Write a number of blocks, or a duration such as 12h or 30d.");
  return { amount: Number(digits) * (UNIT_SECONDS[unit] ?? 1), isDuration: unit !== "" };
}

/** What names a project's schema and reaches its database. */
export function addProjectFlags(command: Command, traits: { destroys?: boolean } = {}): Command {
  command
    .addOption(listFlag("-f, --subquery <path>", "project folder or manifest; later files override earlier ones"))
    .option("--db-schema <name>", "database schema (default: the project folder's name)")
    .addOption(otherSpelling("--subquery-name <name>"))
    .addOption(listFlag("-e, --env-file <file>", "further variables, as in .env; may be repeated"))
    .option("-c, --config <file>", "YAML or JSON file of options");
  return asService(addTlsFlags(command), "SUBQL_NODE", traits);
}

export function historyFlag(description: string): Option {
  return new Option("--historical [mode]", `${description}: height (default), timestamp or false`)
    .preset("height")
    .argParser(parseHistory);
}

/** What a command needs to open a project and reach its chains. */
export function addEndpointFlags(command: Command): Command {
  return command
    .addOption(listFlag("--network-endpoint <url>", "RPC endpoint in place of the manifest's; may be repeated"))
    .addOption(listFlag("--network-endpoint-config <json>", "settings of the endpoint in the same position"))
    .option("--primary-network-endpoint <url>", "a further endpoint, preferred while it is healthy")
    .option("--primary-network-endpoint-config <json>", "its settings")
    .option("--ipfs <url>", "for -f ipfs://<cid> or a parent: the API of an IPFS node, or a CAR file")
    .addOption(booleanFlag("--trust-deployment", "for -f ipfs://<cid>: run its code without asking"))
    .addOption(booleanFlag("--multi-chain", "share the schema with other chains"));
}

export function addIndexingFlags(command: Command): Command {
  return addEndpointFlags(command)
    .addOption(booleanFlag("--ordered", "keep all chains in one order of time at any cost; false runs them apart"))
    .addOption(historyFlag("history of a new schema"))
    .addOption(booleanFlag("--disable-historical", "the same as --historical=false"))
    .addOption(
      new Option(
        "--history-retention <amount>",
        "history to keep: blocks, or for history by time, such as 30d",
      ).argParser(parseRetention),
    )
    .addOption(booleanFlag("--unfinalized-blocks", "follow the head and undo reorgs (on unless false)"))
    .addOption(numberFlag("--block-confirmations <blocks>", "depth of finality where the chain does not tell it"))
    .addOption(numberFlag("--timeout <seconds>", "time allowed for one call of a handler or hook", 1).default(900))
    .addOption(numberFlag("--query-limit <rows>", "most rows that one query returns", 1).default(100))
    .addOption(numberFlag("--store-cache-size <MB>", "memory for cached rows (default: by the machine's memory)", 1))
    .addOption(
      booleanFlag("--guess", "fetch ahead what handlers will likely read; --no-guess spends no call on that").default(
        true,
      ),
    )
    .addOption(booleanFlag("--defer-indexes", "build indexes at the end of a fast backfill (on unless false)"))
    .addOption(booleanFlag("--cache", "keep final chain data on disk; --no-cache turns it off").default(true))
    .option("--cache-dir <folder>", "where to keep it (default: .chainloom/cache in the project)")
    .addOption(numberFlag("--cache-size <MB>", "most disk space for it", 1).default(10_240))
    .addOption(new Option("--admin-token <token>", "opens /admin to whoever sends it").env("CHAINLOOM_ADMIN_TOKEN"));
}

export function nodeSettings(flags: IndexingFlags, schema: string): NodeSettings {
  return {
    schema,
    history: flags.disableHistorical ? "off" : flags.historical,
    multiChain: flags.multiChain ?? false,
    ordered: flags.ordered,
    unfinalizedBlocks: flags.unfinalizedBlocks,
    blockConfirmations: flags.blockConfirmations,
    retention: flags.historyRetention,
    timeoutSeconds: flags.timeout,
    queryLimit: flags.queryLimit,
    storeCacheBytes: flags.storeCacheSize && flags.storeCacheSize * MEGABYTE,
    guess: flags.guess,
    deferIndexes: flags.deferIndexes,
    // An empty folder, as from a variable that is not set, would be the current one.
    cache: flags.cache ? { folder: flags.cacheDir || undefined, maxBytes: flags.cacheSize * MEGABYTE } : undefined,
  };
}
