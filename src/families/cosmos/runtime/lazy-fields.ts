// Fields that are worked out when first read. As in SubQuery they are an object's own, so that `Object.keys`, a copy
// and JSON have them. All objects of a kind share one getter for each: V8 keeps a getter, and all that it refers to,
// until a full collection.

const STATE = Symbol("lazy fields");

interface Holder<Source> {
  [STATE]: { source: Source; values: { value: unknown }[] };
}

type Readers<Value, Source> = { [Key in keyof Value]?: (source: Source, self: Value) => Value[Key] };

/** Gives the function that adds these fields to an object's others. */
export function lazyFields<Value extends object, Source>(
  readers: Readers<Value, Source>,
): (fields: Partial<Value>, source: Source) => Value {
  const entries = Object.entries(readers) as [string, (source: Source, self: Value) => unknown][];
  const descriptors = entries.map(
    ([, read], at): PropertyDescriptor => ({
      enumerable: true,
      configurable: true,
      get(this: Value & Holder<Source>) {
        const { source, values } = this[STATE];
        values[at] ??= { value: read(source, this) };
        return values[at].value;
      },
      set(this: Holder<Source>, value: unknown) {
        this[STATE].values[at] = { value };
      },
    }),
  );
  return (fields, source) => {
    Object.defineProperty(fields, STATE, { value: { source, values: [] } });
    for (let at = 0; at < entries.length; at++) Object.defineProperty(fields, entries[at][0], descriptors[at]);
    return fields as Value;
  };
}
