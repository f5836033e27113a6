import { inspect, isDeepStrictEqual } from "node:util";
import type { Model } from "../../project/model.js";
import { createMemoryStore } from "../../store/memory-store.js";
import type { HandlerStore, Id } from "../../store/types.js";

/** An instance of a generated entity class. */
export interface CaseEntity {
  _name: string;
  id: Id;
}

/** One line for each expected entity that is missing, and for each of its fields that differs. */
export async function findDifferences(expected: CaseEntity[], store: HandlerStore, model: Model): Promise<string[]> {
  const differences: string[] = [];
  for (const entity of expected) {
    const title = `${entity._name} ${inspect(entity.id)}`;
    const actual = await store.get(entity._name, entity.id);
    if (!actual) {
      differences.push(`${title} was not saved.`);
      continue;
    }
    for (const [field, value] of Object.entries(entity)) {
      const wanted = await asStored(model, entity, { ...actual, [field]: value }, field);
      if (field === "_name" || isDeepStrictEqual(wanted ?? null, actual[field] ?? null)) continue;
      differences.push(`${title}: ${field} is ${inspect(actual[field])}, but ${inspect(value)} was expected.`);
    }
  }
  return differences;
}

/** The store gives values back in one form, such as lower case for bytes, so an expected value goes through one too. */
async function asStored(
  model: Model,
  entity: CaseEntity,
  row: Record<string, unknown>,
  field: string,
): Promise<unknown> {
  const store = createMemoryStore(model);
  try {
    await store.set(entity._name, entity.id, row);
  } catch {
    return row[field];
  }
  return (await store.get(entity._name, entity.id))?.[field];
}
