// Mistakes that no reindex setting can excuse: the project is being pointed at the wrong schema or network.

import { ChainloomError } from "../../common/errors.js";
import type { SchemaRequest } from "./request.js";
import type { StoredProject } from "./stored.js";

const MAX_NAME_BYTES = 63;

export function checkSchemaName(schema: string, flag = "--db-schema"): void {
  if (schema !== "" && Buffer.byteLength(schema) <= MAX_NAME_BYTES && !schema.startsWith("pg_")) return;
  throw new ChainloomError(
    "bad-setting",
    `"${schema}" cannot name a schema: it must have 1 to ${MAX_NAME_BYTES} characters, and not start with pg_. ` +
      `Give another with ${flag}.`,
  );
}

export function checkPurpose(stored: StoredProject, { schema, development = false }: SchemaRequest): void {
  if (stored.development === development) return;
  const cause = development
    ? 'was not made by "chainloom dev", which wipes its schema at every save'
    : 'belongs to "chainloom dev", which wipes it at every save';
  throw new ChainloomError(
    "wrong-schema",
    `The schema "${schema}" ${cause}. Nothing was changed. Name another with --db-schema.`,
  );
}

export function checkChains({ layout, chains }: StoredProject, request: SchemaRequest): void {
  const wayOut = 'Nothing was changed. Use another --db-schema, or remove this one with "chainloom force-clean"';
  for (const { manifest, genesisHash } of request.chains) {
    const known = chains.find(({ chainId }) => chainId === manifest.chainId)?.config;
    if (!known && !layout.multiChain && !request.multiChain && chains.length > 0) {
      throw new ChainloomError(
        "wrong-chain",
        `${manifest.file}: network.chainId is ${manifest.chainId}, but the schema "${layout.schema}" holds chain ` +
          `${layout.chains[0]}. ${wayOut}. To add the chain to this schema, give --multi-chain.`,
      );
    }
    if (genesisHash && known?.genesisHash && genesisHash !== known.genesisHash) {
      throw new ChainloomError(
        "wrong-genesis",
        `${manifest.file}: network.endpoint serves a chain ${manifest.chainId} whose genesis hash is ${genesisHash}, ` +
          `but "${layout.schema}" was indexed from one with ${known.genesisHash}. It is another network, or one that ` +
          `was reset. ${wayOut}, unless it is the endpoint that is wrong.`,
      );
    }
  }
}
