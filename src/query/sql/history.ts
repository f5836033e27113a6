// Reading as of a height or a time.

import type { Layout } from "../../database/types.js";
import { bookkeeping, type SqlFragment, sql } from "./fragment.js";
import { orderCheck } from "./out-of-order.js";
import { BadInput, shown } from "./refusal.js";
import { type Arguments, argumentsOf, type Selected } from "./selection.js";
import type { Scope } from "./statement.js";

/** The largest `bigint`, and the default of `blockHeight` and `timestamp`. */
export const PRESENT = "9223372036854775807";

export function pointArgument({ history }: Layout): "blockHeight" | "timestamp" | undefined {
  if (history === "off") return undefined;
  return history === "time" ? "timestamp" : "blockHeight";
}

function encodePoint(value: unknown): string {
  const text = String(value).trim();
  if (!/^[+-]?\d{1,18}$/.test(text)) throw new BadInput(`${shown(value)} is not an integer of at most 18 digits.`);
  return text;
}

/** A field's arguments, and the scope that its own point in history makes for it and all below it. */
export function enter(outer: Scope, field: Selected): { scope: Scope; args: Arguments } {
  const { statement } = outer;
  const name = pointArgument(statement.environment.layout);
  const args = argumentsOf(statement, field, name);
  const input = name && args[name];
  if (!input || input.value === PRESENT) return { scope: outer, args };
  // As in SubQuery, an explicit null matches no rows.
  if (input.value === null) return { scope: { ...outer, point: sql`null::bigint` }, args };
  const point = statement.parameter(input, { type: sql`bigint`, encode: encodePoint });
  outer.points.set(point, new Set());
  return { scope: { ...outer, point }, args };
}

function notReached(layout: Layout, point: SqlFragment): SqlFragment {
  const chains = bookkeeping(layout, "_chains");
  if (layout.history === "height") {
    return sql`(select concat('!Block ', ${point}, ' is not indexed yet. The newest is ', c.height, '.')
      from ${chains} c where c.ordinal = 0 and c.height < ${point})`;
  }
  const leases = bookkeeping(layout, "_leases");
  // Blocks can share a time, so a chain that is behind may have more to come at the one it has reached.
  const isPast = sql`c.time > ${point} or (c.time = ${point} and c.progress = 'head')`;
  const keepsUp = sql`c.progress = 'head' and exists (select from ${leases} l
    where l.chain_id = c.chain_id and l.expires_at > now() and l.status ->> 'healthy' is distinct from 'false')`;
  return sql`(select concat('!Chain ', c.chain_id, ' has not been indexed up to timestamp ', ${point}, ' yet.',
      ' It has reached ' || c.time || '.')
    from ${chains} c where c.progress <> 'ended' and (${isPast}) is not true and not (${keepsUp})
    order by c.ordinal limit 1)`;
}

/** Each is null if history can answer for the point, and otherwise "!" and the reason. */
export function pointChecks(layout: Layout, point: SqlFragment, entities: string[]): SqlFragment[] {
  const noun = layout.history === "time" ? sql`'timestamp '` : sql`'block '`;
  const notKept = sql`(select concat('!History is no longer kept for ', ${noun}, ${point}, '. The oldest is ', history_from, '.')
    from ${bookkeeping(layout, "_log")} where history_from > greatest(${point}, 0))`;
  return [notReached(layout, point), notKept, ...orderCheck(layout, point, entities)];
}
