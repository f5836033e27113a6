// Everything that a chain's manifest may hold. The JSON Schema for editors is made from this too.

import { z } from "zod";
import {
  address,
  blockRange,
  chainId,
  flag,
  oneOf,
  oneOrMore,
  positiveNumber,
  refused,
  section,
  text,
  wholeNumber,
} from "./values.js";

const fileReference = section({ file: text.describe("A path, relative to this file.") });

const syncSettings = section(
  {
    initial_block_interval: wholeNumber(1).optional().describe("Blocks in the first eth_getLogs request."),
    backoff_multiplicative: positiveNumber(1).optional().describe("A refused range is multiplied by this."),
    acceleration_additive: wholeNumber(0).optional().describe("Blocks added to the range after a success."),
    interval_ceiling: wholeNumber(1).optional().describe("The most blocks in one request."),
    backoff_millis: wholeNumber(0).optional().describe("The wait after a fault."),
    query_timeout_millis: wholeNumber(1).optional().describe("The time allowed for one request."),
  },
  { closed: true },
);

const endpointOptions = {
  headers: z.record(z.string(), text).optional().describe("HTTP headers to send with each request."),
  batchSize: wholeNumber(0).optional().describe("Calls in one JSON-RPC batch. 0 turns batching off."),
  rateLimit: positiveNumber().optional().describe("The most calls a second."),
  primary: flag.optional().describe("Prefer this endpoint while it is healthy."),
  sync: syncSettings.optional().describe("Fixes what is otherwise learned about eth_getLogs ranges."),
};

export const endpointOptionsShape = section(endpointOptions);
export const endpointShape = section({ url: text, ...endpointOptions, unstable__sync_config: syncSettings.optional() });

const network = section({
  chainId: chainId.optional().describe("The id that every endpoint must report."),
  genesisHash: chainId.optional().describe("An old name for chainId."),
  // Endpoints are checked apart, since their form decides how they are read.
  endpoint: z.unknown().optional().describe("A URL, a list of them, or a mapping from URL to options."),
  rpc_config: z.unknown().optional().describe("An endpoint as Envio writes it."),
  finalityDepth: wholeNumber(0).optional().describe("Blocks behind the head that count as final."),
  bypassBlocks: oneOrMore(blockRange).optional().describe("Heights and ranges that are never fetched or handled."),
});

const handlerBase = {
  handler: text.describe("The name of a function that the mapping file exports."),
  topics: refused('"topics" belongs under "filter". Move it there.'),
  function: refused('"function" belongs under "filter". Move it there.'),
  modulo: refused('"modulo" belongs under "filter". Move it there.'),
};

const topic = z.union([z.null(), z.literal(""), text]);

export const filterShapes = {
  "ethereum/LogHandler": section(
    { topics: oneOrMore(topic).optional().describe('Up to four: a signature, hex, null for any, or "!null".') },
    { closed: true },
  ),
  "ethereum/TransactionHandler": section(
    {
      from: address.optional(),
      to: address.nullable().optional().describe("The source's address unless given. Null selects creations."),
      type: wholeNumber(0).optional().describe("The type of transaction, such as 0x2."),
      function: text.nullable().optional().describe("A signature, or hex that the input starts with."),
    },
    { closed: true },
  ),
  "ethereum/BlockHandler": section(
    {
      modulo: wholeNumber(1).optional().describe("Only heights that this divides."),
      timestamp: text.optional().describe("A cron expression, in UTC."),
    },
    { closed: true },
  ),
};

const handler = section({
  kind: oneOf("ethereum/LogHandler", "ethereum/TransactionHandler", "ethereum/BlockHandler"),
  ...handlerBase,
  filter: z.unknown().optional().describe("Which logs, transactions or blocks the handler gets."),
});

const sourceBase = {
  processor: refused(
    'Custom data source processors are not supported. Use "kind: ethereum/Runtime" and plain handlers.',
  ),
  kind: oneOf("ethereum/Runtime").optional(),
  address: refused('"address" belongs under "options". Move it there.'),
  abi: refused('"abi" belongs under "options". Move it there.'),
  startBlock: wholeNumber(0).optional().describe("The first block to index."),
  endBlock: wholeNumber(0).optional().describe("The last block to index."),
  wholeBlock: flag.optional().describe("In a template: a new source also gets its earlier logs of the same block."),
  options: section({
    address: address.optional().describe("The contract. Without it, every contract matches."),
    abi: text.optional().describe("The asset that decodes logs and transactions."),
    startBlock: refused('"startBlock" belongs beside "options", not under it. Move it there.'),
    endBlock: refused('"endBlock" belongs beside "options", not under it. Move it there.'),
    wholeBlock: refused('"wholeBlock" belongs beside "options", not under it. Move it there.'),
  }).optional(),
  assets: z.record(z.string(), fileReference).optional().describe("ABI files or artifacts, by name."),
  mapping: section({ file: text.describe("The bundle, such as ./dist/index.js."), handlers: z.array(handler) }),
};

const dataSource = section({ name: text.optional(), ...sourceBase });
const reindexAction = oneOf("exception", "wipe", "ignore").optional();

const job = section(
  {
    hook: text
      .optional()
      .describe("An export of the mapping file, or a folder under sql/. The job's name unless given."),
    args: z.record(z.string(), z.unknown()).optional(),
    crontab: text.optional().describe("A cron expression, in UTC."),
    interval: positiveNumber().optional().describe("Seconds between runs."),
  },
  { closed: true },
);

const runnerOptions = section({
  unsafe: flag.optional(),
  unfinalizedBlocks: flag.optional(),
  skipTransactions: flag.optional(),
  historical: z.union([flag, oneOf("height", "timestamp").transform(() => true)]).optional(),
});

const runnerPart = { name: text.optional(), version: text.optional() };

export const manifestShape = section({
  parent: refused('"parent" (project upgrades) is not supported. Remove it, and give each data source its own blocks.'),
  specVersion: oneOf("1.0.0").optional(),
  name: text.optional(),
  version: text.optional(),
  description: text.optional(),
  repository: text.optional(),
  runner: section({
    node: section({ ...runnerPart, options: runnerOptions.optional() }).optional(),
    query: section(runnerPart).optional(),
  }).optional(),
  schema: fileReference,
  api: section(
    {
      scalars: oneOf("subquery", "standard")
        .optional()
        .describe("With standard, dates end in Z and bytes begin with 0x."),
    },
    { closed: true },
  ).optional(),
  network,
  dataSources: z.array(dataSource),
  templates: z.array(section({ name: text, ...sourceBase })).optional(),
  reindex: section(
    {
      manual: reindexAction,
      migration: reindexAction,
      rollback: reindexAction,
      config_modified: reindexAction,
      schema_modified: reindexAction,
    },
    { closed: true },
  )
    .optional()
    .describe("What to do, by reason, when the data has to be indexed again."),
  immuneTables: oneOrMore(text).optional().describe("Entities or tables that survive a wipe."),
  jobs: z.record(z.string(), job).optional().describe("Hooks that run on a schedule, by name."),
});

export type CheckedManifest = z.output<typeof manifestShape>;
export type CheckedSource = z.output<typeof dataSource>;
export type CheckedHandler = z.output<typeof handler>;
