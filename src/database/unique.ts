// A unique value must have one row at the end of each block. An index cannot see to that, since a commit holds many
// blocks and stored rows may clash already, so the commit replays its writes over the rows that hold their values.

import { ChainloomError, codeOf } from "../common/errors.js";
import type { Entity, Field, Index } from "../project/model.js";
import type { Batch, UniqueWrites } from "./batch.js";
import { entityNamed } from "./columns.js";
import { cutFormsOf } from "./cut-values.js";
import { currentTable, quote, STAMPS_PER_CHAIN, sqlType } from "./names.js";
import type { Layout, Sql } from "./types.js";

const DUPLICATE_VALUE = "duplicate-value";
const MAX_SHOWN_CHARACTERS = 80;

interface Clash {
  key: string;
  ids: string[];
  /** An index into `Batch.blocks`. */
  block: number;
}

export function fieldsOfIndex(entity: Entity, { fields }: Pick<Index, "fields">): Field[] {
  return fields.flatMap((name) => entity.fields.filter((field) => field.name === name));
}

/** Values or ids for a message, on one line. */
export function showValues(values: string[], separator: string): string {
  const shorten = (text: string): string =>
    text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}…` : text;
  return values.map((text) => JSON.stringify(shorten(text))).join(separator);
}

/** The block that an error of `checkUniqueValues` names, also after the error has crossed a thread. */
export function clashingBlock(error: unknown): { chainId: string; height: number } | undefined {
  return codeOf(error) === DUPLICATE_VALUE
    ? (error as { block?: { chainId: string; height: number } }).block
    : undefined;
}

/** Before the batch is written. The error's `block` is one at whose end a row has taken a value that another has. */
export async function checkUniqueValues(sql: Sql, layout: Layout, { changes, blocks }: Batch): Promise<void> {
  async function check(entity: Entity, writes: UniqueWrites): Promise<void> {
    const clash = findClash(writes, await readHolders(sql, layout, entity, writes));
    if (!clash) return;
    const { stamp } = blocks[clash.block];
    const block = { chainId: layout.chains[Math.floor(stamp / STAMPS_PER_CHAIN)], height: stamp % STAMPS_PER_CHAIN };
    throw Object.assign(clashError(entity, writes, clash, block), { block });
  }
  await Promise.all(
    Object.entries(changes).flatMap(([name, { unique = [] }]) =>
      unique.map((writes) => check(entityNamed(layout.model, name), writes)),
    ),
  );
}

export function clashError(
  entity: Entity,
  writes: UniqueWrites,
  clash: Clash,
  block: { chainId: string; height: number },
): ChainloomError {
  const isOneToOne = fieldsOfIndex(entity, writes).some(({ relation }) => relation);
  return new ChainloomError(
    DUPLICATE_VALUE,
    `In block ${block.height} of chain ${block.chainId}, handlers gave two ${entity.name} rows the same value of a ` +
      `unique field, ${writes.fields.join(" and ")}. That block was not written. Fix the handler, or drop ` +
      `\`unique: true\` from the schema${isOneToOne ? " and make the relation's @derivedFrom field a list" : ""}.\n` +
      `The rows ${showValues(clash.ids, " and ")} have ${showValues(clash.key.split("\0"), ", ")}.`,
  );
}

/** The stored rows that have a key which the batch writes: each id, as the store spells it, to its key. */
async function readHolders(
  sql: Sql,
  layout: Layout,
  entity: Entity,
  writes: UniqueWrites,
): Promise<Map<string, string>> {
  const fields = fieldsOfIndex(entity, writes);
  const probes = [...new Set(writes.keys)].flatMap((key) => {
    if (key === null) return [];
    const [first, ...rest] = key.split("\0");
    return [first, ...storedForms(layout, entity, fields[0], first)].map((form) => ({ key, values: [form, ...rest] }));
  });
  if (probes.length === 0) return new Map();
  const matches = fields.map((field, i) => `stored.${quote(field.column)} = probe.v${i}::${sqlType(layout, field)}`);
  const [{ found }] = await sql.query<{ found: [string, number][] | null }>(
    `select json_agg(json_build_array(stored.id::text, probe.place)) as found
     from unnest(${fields.map((_, i) => `$${i + 1}::text[]`)}) with ordinality probe (${fields.map((_, i) => `v${i}`)}, place)
     join ${currentTable(layout, entity)} stored on ${matches.join(" and ")}`,
    fields.map((_, i) => probes.map(({ values }) => values[i])),
  );
  const isFloat = entity.fields[0].type.name === "Float";
  return new Map(found?.map(([id, place]) => [isFloat ? String(Number(id)) : id, probes[place - 1].key]));
}

/** Bytes are cut in the store's spelling, which begins `0x`, and sent in PostgreSQL's, which begins `\x`. */
function storedForms({ cutValues }: Layout, entity: Entity, field: Field, value: string): string[] {
  if (!cutValues) return [];
  if (field.type.name !== "Bytes") return cutFormsOf(cutValues, entity, field, value);
  return cutFormsOf(cutValues, entity, field, `0${value.slice(1)}`).map((form) => `\\${form.slice(1)}`);
}

/** A row that ends a block with the key that it began with is no new clash. */
export function findClash({ ids, keys, blocks }: UniqueWrites, stored: Map<string, string | null>): Clash | undefined {
  const keyOf = new Map<string, string | null>(stored);
  const counts = new Map<string | null, number>();
  const count = (key: string | null, change: number): unknown => counts.set(key, (counts.get(key) ?? 0) + change);
  for (const key of stored.values()) count(key, 1);

  const beforeBlock = new Map<string, string | null>();
  for (const [i, id] of ids.entries()) {
    const old = keyOf.get(id) ?? null;
    if (!beforeBlock.has(id)) beforeBlock.set(id, old);
    count(old, -1);
    count(keys[i], 1);
    keyOf.set(id, keys[i]);
    if (blocks[i + 1] === blocks[i]) continue;
    for (const [taker, before] of beforeBlock) {
      const key = keyOf.get(taker) ?? null;
      if (key === null || key === before || counts.get(key) === 1) continue;
      const other = [...keyOf.keys()].find((each) => each !== taker && keyOf.get(each) === key) as string;
      return { key, ids: [other, taker], block: blocks[i] };
    }
    beforeBlock.clear();
  }
  return undefined;
}
