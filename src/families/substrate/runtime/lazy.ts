// Stand-ins for polkadot.js values that are costly to fetch or decode, and seldom read in full.

export function once<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}

/** An instance of `type` that answers for the properties of `known` itself, and loads the whole value for any other. */
export function standIn<Value extends object>(type: { prototype: object }, known: object, load: () => Value): Value {
  const whole = once(load);
  return new Proxy(known, {
    get(target, name) {
      if (Object.hasOwn(target, name)) return Reflect.get(target, name);
      // Awaiting a value asks it for this.
      if (name === "then") return undefined;
      if (name === "constructor") return type;
      const value: unknown = Reflect.get(whole(), name);
      return typeof value === "function" ? value.bind(whole()) : value;
    },
    has: (target, name) => name in target || name in type.prototype,
    getPrototypeOf: () => type.prototype,
  }) as Value;
}

/** Fills an empty array with elements that are made when first read. */
export function fillLazily<List extends unknown[]>(list: List, length: number, make: (index: number) => unknown): List {
  const settle = (index: number, value: unknown): unknown => {
    Object.defineProperty(list, index, { value, writable: true });
    return value;
  };
  for (let index = 0; index < length; index++) {
    Object.defineProperty(list, index, {
      configurable: true,
      enumerable: true,
      get: () => settle(index, make(index)),
      set: (value) => settle(index, value),
    });
  }
  return list;
}
