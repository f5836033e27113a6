import { inspect } from "node:util";

export type Fields = Record<PropertyKey, unknown>;

/** Holds the fields read so far. Node prints a proxy's target without asking the proxy, hence the method. */
class ReadFields {
  [inspect.custom](): object {
    return { ...this };
  }
}

/**
 * An object whose fields are worked out, and fetched if need be, one by one as they are read. Whatever lists its
 * fields gets all of them. It is a proxy because blocks and transactions pass on fields that only their chain knows.
 */
export abstract class LazyRecord implements ProxyHandler<Fields> {
  readonly value: Fields = new Proxy(new ReadFields() as unknown as Fields, this);
  #filled = false;

  protected abstract read(key: string): unknown;
  protected abstract keys(): string[];

  get(fields: Fields, key: string | symbol): unknown {
    const known = fields[key];
    // `await` looks for `then`, which must not cost a fetch.
    if (known !== undefined || this.#filled || typeof key === "symbol" || key === "then") return known;
    const value = this.read(key);
    if (value !== undefined) fields[key] = value;
    return value;
  }

  set(fields: Fields, key: string | symbol, value: unknown): boolean {
    return Reflect.set(fields, key, value);
  }

  has(fields: Fields, key: string | symbol): boolean {
    return key in fields || key in this.#fill(fields);
  }

  ownKeys(fields: Fields): (string | symbol)[] {
    return Reflect.ownKeys(this.#fill(fields));
  }

  getOwnPropertyDescriptor(fields: Fields, key: string | symbol): PropertyDescriptor | undefined {
    return Reflect.getOwnPropertyDescriptor(this.#fill(fields), key);
  }

  deleteProperty(fields: Fields, key: string | symbol): boolean {
    return Reflect.deleteProperty(this.#fill(fields), key);
  }

  preventExtensions(fields: Fields): boolean {
    return Reflect.preventExtensions(this.#fill(fields));
  }

  /** The fields end up in one order, whichever were read first. */
  #fill(fields: Fields): Fields {
    if (this.#filled) return fields;
    const entries = [...this.keys(), ...Object.keys(fields)].map((key) => [key, this.get(fields, key)]);
    for (const key of Object.keys(fields)) delete fields[key];
    this.#filled = true;
    return Object.assign(fields, Object.fromEntries(entries));
  }
}
