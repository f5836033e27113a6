// Whether one commit touched what others changed. Conflicts and the reach of an undo are both this question.

import { type Batch, type Reads, type RemoteChanges, unpackReads, type Writes, writtenIds } from "./batch.js";

/** Everything that some commits changed in one entity. */
class EntityWriteSet {
  readonly ids = new Set<string>();
  /** Holds only the fields that every one of the commits recorded. */
  values?: Map<string, Set<string | null>>;
  everything = false;

  add(writes: Writes | null): void {
    if (!writes) {
      this.everything = true;
      return;
    }
    for (const id of writtenIds(writes)) this.ids.add(id);
    this.values ??= new Map(Object.keys(writes.values).map((field) => [field, new Set()]));
    for (const [field, known] of this.values) {
      if (!Object.hasOwn(writes.values, field)) this.values.delete(field);
      else for (const value of writes.values[field]) known.add(value);
    }
  }

  meets({ ids, values, all }: Reads): boolean {
    if (all || this.everything || ids.some((id) => this.ids.has(id))) return true;
    return Object.entries(values).some(([field, wanted]) => {
      const changed = this.values?.get(field);
      return !changed || wanted.some((value) => changed.has(value));
    });
  }
}

export class WriteSet {
  readonly #entities = new Map<string, EntityWriteSet>();

  /** Null stands for any of the entity's rows. */
  add(entity: string, writes: Writes | null): void {
    const writeSet = this.#entities.get(entity) ?? new EntityWriteSet();
    this.#entities.set(entity, writeSet);
    writeSet.add(writes);
  }

  has(entity: string): boolean {
    return this.#entities.has(entity);
  }

  meets(entity: string, reads: Reads): boolean {
    return this.#entities.get(entity)?.meets(reads) ?? false;
  }

  /** Each changed entity with its ids, or with undefined if they are not known. */
  changed(): [entity: string, ids: string[] | undefined][] {
    return [...this.#entities].map(([entity, { ids, everything }]) => [entity, everything ? undefined : [...ids]]);
  }
}

/** Whether others have changed anything that a batch read. */
export function isOutdated(reads: Batch["reads"], { missed, changes }: RemoteChanges): boolean {
  if (missed) return true;
  const changed = new WriteSet();
  for (const [entity, writes] of changes) if (Object.hasOwn(reads, entity)) changed.add(entity, writes);
  return Object.entries(reads).some(
    ([entity, read]) => changed.has(entity) && changed.meets(entity, unpackReads(read)),
  );
}
