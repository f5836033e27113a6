// `_metadata` and `_metadatas`.

import { metadataTable } from "../../database/names.js";
import { syncedSql } from "../../database/synced.js";
import { asText, bookkeeping, type Json, jsonList, literal, orNull, sql, trusted } from "./fragment.js";
import { writeObject } from "./output.js";
import { BadInput, shown } from "./refusal.js";
import { argumentsOf, type Selected } from "./selection.js";
import type { Scope } from "./statement.js";

/** The keys of a chain's metadata table that the API shows, with their types in it. */
export const STORED_METADATA: Record<string, "Int" | "String" | "Date" | "BigInt" | "JSON"> = {
  chain: "String",
  specName: "String",
  genesisHash: "String",
  startHeight: "Int",
  lastProcessedHeight: "Int",
  lastProcessedTimestamp: "Date",
  targetHeight: "Int",
  lastFinalizedVerifiedHeight: "Int",
  unfinalizedBlocks: "String",
  indexerNodeVersion: "String",
  deployments: "JSON",
  evmChainId: "String",
  dbSize: "BigInt",
  lastCreatedPoiHeight: "Int",
  latestSyncedPoiHeight: "Int",
};

function storedValue(key: string): Json {
  const text = sql`max(value #>> '{}') filter (where key = ${literal(key)})`;
  const isJsonAlready = STORED_METADATA[key] === "Int" || STORED_METADATA[key] === "JSON";
  return orNull(isJsonAlready ? text : sql`to_json(${text})::text`);
}

function rowCounts(scope: Scope, field: Selected): Json {
  const { layout } = scope.statement.environment;
  const entry = writeObject(scope, field, ({ name }) => [
    name === "table" ? sql`to_json(relname)` : sql`least(reltuples::bigint, 2147483647)`,
  ]);
  const tables = literal(JSON.stringify(layout.model.entities.map(({ table }) => table)));
  const list = sql`(select string_agg(${asText(entry)}, ',' order by relname)
    from pg_catalog.pg_class join pg_catalog.pg_namespace n on n.oid = relnamespace
    where n.nspname = ${literal(layout.schema)} and ${tables}::jsonb ? relname)`;
  return ["[", list, "]"];
}

function computedValue(scope: Scope, field: Selected, chainId: string): Json {
  const { layout, settings } = scope.statement.environment;
  const ofChain = sql`where chain_id = ${literal(chainId)}`;
  const leases = bookkeeping(layout, "_leases");
  switch (field.name) {
    case "queryNodeVersion":
      return [JSON.stringify(settings.version)];
    case "synced":
      return [sql`(${trusted(syncedSql(layout))})::text`];
    case "rowCountEstimate":
      return rowCounts(scope, field);
    case "dynamicDatasources": {
      const source = sql`concat('{"templateName":', to_json(template), ',"args":' || args, ',"startBlock":', start_block, '}')`;
      const sources = bookkeeping(layout, "_sources");
      return [
        "[",
        sql`(select string_agg(${source}, ',' order by start_block, position) from ${sources} ${ofChain})`,
        "]",
      ];
    }
    case "indexerHealthy":
      // As in SubQuery, it is null while a new chain is too young to have been found healthy.
      return orNull(sql`(select (status ->> 'healthy' is distinct from 'false'
        and (progress = 'ended' or coalesce(expires_at > now(), false)
          and (select true from ${trusted(metadataTable(layout, chainId))} where key = 'indexerHealthy')))::text
        from ${bookkeeping(layout, "_chains")} left join ${leases} using (chain_id) ${ofChain})`);
    default: {
      const key = literal(field.name === "lastError" ? "error" : "waitingFor");
      return orNull(sql`(select (status -> ${key})::text from ${leases} ${ofChain})`);
    }
  }
}

function writeChain(outer: Scope, field: Selected, chainId: string): Json {
  const { statement } = outer;
  let readsTable = false;
  const json = writeObject(outer, field, (part, scope) => {
    if (Object.hasOwn(STORED_METADATA, part.name)) {
      readsTable = true;
      return storedValue(part.name);
    }
    statement.countRead();
    return computedValue(scope, part, chainId);
  });
  if (!readsTable) return json;
  const table = trusted(metadataTable(statement.environment.layout, chainId));
  return [sql`(select ${asText(json)} from ${table} ${statement.alias()})`];
}

export function writeMetadata(scope: Scope, field: Selected): Json {
  const { chains } = scope.statement.environment.layout;
  const asked = argumentsOf(scope.statement, field).chainId?.value || undefined;
  const chainId = asked === undefined ? chains.at(0) : chains.find((known) => known === asked);
  if (chainId !== undefined) return writeChain(scope, field, chainId);
  if (asked === undefined) return ["null"];
  throw new BadInput(
    `chainId: No chain ${shown(asked)} is indexed here. There are: ${chains.join(", ") || "none yet"}.`,
  );
}

export function writeMetadatas(outer: Scope, field: Selected): Json {
  const { chains } = outer.statement.environment.layout;
  return writeObject(outer, field, (part, scope) =>
    part.name === "totalCount"
      ? [String(chains.length)]
      : jsonList(chains.map((chainId) => writeChain(scope, part, chainId))),
  );
}
