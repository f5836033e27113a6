// Which changes of schema.graphql leave the stored rows valid.

import { type Field, isHexId, type Model, type Property } from "../../project/model.js";

/** Pairs each earlier item with the later one of its name, if there is one. */
export function pairByName<Item extends { name: string }>(before: Item[], after: Item[]): [Item, Item | undefined][] {
  const later = new Map(after.map((item) => [item.name, item]));
  return before.map((item) => [item, later.get(item.name)]);
}

/** A sentence for each change after which the stored rows would be wrong or incomplete. */
export function unsafeModelChanges(before: Model, after: Model): string[] {
  const changes: string[] = [];
  for (const [old, next] of pairByName(before.entities, after.entities)) {
    changes.push(...(next ? propertyChanges(old.name, old.fields, next.fields) : [`entity ${old.name} was removed`]));
  }
  // A removed type shows as a change of the fields that had it.
  for (const [old, next] of pairByName(before.jsonTypes, after.jsonTypes)) {
    if (next) changes.push(...propertyChanges(old.name, old.properties, next.properties));
  }
  for (const [old, next] of pairByName(before.enums, after.enums)) {
    if (!next) continue;
    const lost = old.values.filter((value) => !next.values.includes(value));
    const kept = next.values.filter((value) => old.values.includes(value));
    if (lost.length > 0) changes.push(`enum ${old.name} lost ${lost.join(", ")}`);
    else if (kept.join() !== old.values.join()) changes.push(`enum ${old.name} has its values in another order`);
  }
  return changes;
}

function propertyChanges(owner: string, before: Property[], after: Property[]): string[] {
  const place = (property: Property): string => `${owner}.${relationOf(property)?.name ?? property.name}`;
  const changes: string[] = [];
  for (const [old, next] of pairByName(before, after)) {
    if (!next) changes.push(`${place(old)} was removed`);
    else if (!fitsIn(old, next)) changes.push(`${place(old)} was ${typeText(old)} and is now ${typeText(next)}`);
  }
  for (const [next, old] of pairByName(after, before)) {
    if (!old && !next.nullable) changes.push(`${place(next)} is new and required, and stored rows have no value`);
  }
  return changes;
}

function fitsIn(old: Property, next: Property): boolean {
  return (
    old.type.kind === next.type.kind &&
    old.type.name === next.type.name &&
    relationOf(old)?.target === relationOf(next)?.target &&
    isHexId(old) === isHexId(next) &&
    old.list === next.list &&
    (next.nullable || !old.nullable) &&
    (!old.list || next.nullableItems || !old.nullableItems)
  );
}

function relationOf(property: Property): Field["relation"] {
  return (property as Field).relation;
}

function typeText(property: Property): string {
  const name = relationOf(property)?.target ?? (isHexId(property) ? "Bytes" : property.type.name);
  const type = property.list ? `[${name}${property.nullableItems ? "" : "!"}]` : name;
  return property.nullable ? type : `${type}!`;
}
