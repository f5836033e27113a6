// Everything that a chain's manifest may hold. The JSON Schema for editors is made from this too.

import { z } from "zod";
import type { FamilyShape } from "../../chain/manifest.js";
import { blockRange, flag, oneOf, oneOrMore, positiveNumber, refused, section, text, wholeNumber } from "./values.js";

const fileReference = section({ file: text.describe("A path, relative to this file.") });

const syncSettings = section(
  {
    initial_block_interval: wholeNumber(1).optional().describe("Blocks in the first request for a range."),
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
  sync: syncSettings.optional().describe("Fixes what is otherwise learned about ranges."),
};

export const endpointOptionsShape = section(endpointOptions);
export const endpointShape = section({ url: text, ...endpointOptions, unstable__sync_config: syncSettings.optional() });

function networkOf({ chainId, networkKeys }: FamilyShape) {
  return section({
    chainId: chainId.optional().describe("The id that every endpoint must report."),
    genesisHash: chainId.optional().describe("An old name for chainId."),
    // Endpoints are checked apart, since their form decides how they are read.
    endpoint: z.unknown().optional().describe("A URL, a list of them, or a mapping from URL to options."),
    rpc_config: z.unknown().optional().describe("An endpoint as Envio writes it."),
    finalityDepth: wholeNumber(0).optional().describe("Blocks behind the head that count as final."),
    bypassBlocks: oneOrMore(blockRange).optional().describe("Heights and ranges that are never fetched or handled."),
    ...(networkKeys as object),
  });
}

/** What every family's block handlers can be filtered by. */
export const blockFilterKeys = {
  modulo: wholeNumber(1).optional().describe("Only heights that this divides."),
  timestamp: text.optional().describe("A cron expression, in UTC."),
};

function sourceKeysOf({ sourceKinds, filters, sourceKeys, handlerKeys }: FamilyShape) {
  const handler = section({
    kind: oneOf(...Object.keys(filters)),
    handler: text.describe("The name of a function that the mapping file exports."),
    ...(handlerKeys as object),
    modulo: refused('"modulo" belongs under "filter". Move it there.'),
    filter: z.unknown().optional().describe("Which logs, transactions or blocks the handler gets."),
  });
  return {
    kind: oneOf(...sourceKinds).optional(),
    startBlock: wholeNumber(0).optional().describe("The first block to index."),
    endBlock: wholeNumber(0).optional().describe("The last block to index."),
    ...(sourceKeys as object),
    assets: z.record(z.string(), fileReference).optional().describe("ABI files or artifacts, by name."),
    mapping: section({ file: text.describe("The bundle, such as ./dist/index.js."), handlers: z.array(handler) }),
  };
}

/** The keys that a processor is given. The rest are checked as in any source. */
export const customSourceShape = section({
  kind: text.describe("The processor's kind."),
  name: text.optional(),
  startBlock: wholeNumber(0).optional(),
  endBlock: wholeNumber(0).optional(),
  processor: section({
    file: text.describe("The processor's bundle, such as one in node_modules."),
    options: z.record(z.string(), z.unknown()).optional(),
  }),
  assets: z.record(z.string(), fileReference).optional(),
  mapping: section({
    file: text,
    handlers: z.array(section({ kind: text, handler: text, filter: z.unknown().optional() })),
  }),
});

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

export function manifestShape(family: FamilyShape) {
  const sourceKeys = sourceKeysOf(family);
  return section({
    parent: section(
      {
        reference: text.describe("The CID of a published deployment, or the path of a manifest."),
        untilBlock: wholeNumber(1).optional().describe("The first block that this manifest handles."),
        block: wholeNumber(1).optional().describe("An old name for untilBlock."),
      },
      { closed: true },
    )
      .optional()
      .describe("The earlier version of the project, which handles the blocks before untilBlock."),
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
    network: networkOf(family),
    dataSources: z.array(section({ name: text.optional(), ...sourceKeys })),
    templates: z.array(section({ name: text, ...sourceKeys })).optional(),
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
    env: oneOrMore(text).optional().describe("Names of variables that handlers get from the shell too."),
    immuneTables: oneOrMore(text).optional().describe("Entities or tables that survive a wipe."),
    jobs: z.record(z.string(), job).optional().describe("Hooks that run on a schedule, by name."),
  });
}

export type CheckedManifest = z.output<ReturnType<typeof manifestShape>>;
export type CheckedSource = CheckedManifest["dataSources"][number];
