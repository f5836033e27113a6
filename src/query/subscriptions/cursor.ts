// A subscription's cursor: `number.digest` stands after a whole commit, and `number.digest.entity.index` after an event.

import type { GraphQLError } from "graphql";
import { requestError } from "../errors.js";
import { BadInput, shown } from "../sql/refusal.js";
import type { Change } from "./types.js";

export interface Cursor {
  number: number;
  digest: string;
  index?: number;
}

export function interrupted(reason: string): GraphQLError {
  return requestError(`${reason} Query again, then subscribe again.`, "SUBSCRIPTION_INTERRUPTED");
}

export function missed(): GraphQLError {
  return interrupted("Some changes could not be read in time.");
}

export function writeCursor(entity: string, { number, digest, index }: Change): string {
  return `${number}.${digest}.${entity}.${index}`;
}

export function readCursor(entity: string, text: string): Cursor {
  const [, number, digest, owner = entity, index] = /^(\d{1,15})\.(\w{12})(?:\.(\w+)\.(\d{1,9}))?$/.exec(text) ?? [];
  if (!number || owner !== entity) {
    throw new BadInput(
      `after: ${shown(text)} is not a cursor of this subscription. Give an event's \`cursor\`, or a query's \`_cursor\`.`,
    );
  }
  return { number: Number(number), digest, index: index === undefined ? undefined : Number(index) };
}
