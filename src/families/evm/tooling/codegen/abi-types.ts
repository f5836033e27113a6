// Solidity types as TypeScript types.

import type { AbiParameter } from "viem";
import { block, capitalise, createNamer, identifier, propertyKey } from "../../../../tooling/codegen/syntax.js";

/** What ethers v5 accepts, what it returns, and what viem returns. */
export type Representation = "input" | "output" | "params";

const HEX = "common.Hex";
const MAX_NUMBER_BITS = 48;
const MAX_TUPLE_LENGTH = 5;

const PLAIN_TYPES: Record<string, Record<Representation, string>> = {
  bool: { input: "boolean", output: "boolean", params: "boolean" },
  string: { input: "string", output: "string", params: "string" },
  address: { input: "string", output: "string", params: HEX },
  bytes: { input: "common.BytesLike", output: "string", params: HEX },
  smallInteger: { input: "common.BigNumberish", output: "number", params: "number" },
  integer: { input: "common.BigNumberish", output: "common.BigNumber", params: "bigint" },
};

/** The types of one ABI. Each struct is declared once, so nested structs do not multiply the text. */
export class AbiTypes {
  readonly #aliases = new Map<string, { name: string; type: string }>();
  readonly #nameAlias = createNamer();
  /** By namespace and exported name. */
  readonly #structs = new Map<string, Map<string, string>>();

  of(parameter: AbiParameter, shape: Representation): string {
    const array = /^(.+)\[(\d*)\]$/.exec(parameter.type);
    if (array) {
      const item = this.of({ ...parameter, type: array[1] } as AbiParameter, shape);
      const length = Number(array[2]);
      return length > 0 && length <= MAX_TUPLE_LENGTH ? `[${Array(length).fill(item).join(", ")}]` : `${item}[]`;
    }
    if ("components" in parameter && parameter.type === "tuple")
      return this.#struct(parameter, parameter.components, shape);
    return PLAIN_TYPES[familyOf(parameter.type)]?.[shape] ?? "unknown";
  }

  byPosition(parameters: readonly AbiParameter[], shape: Representation): string {
    return `[${parameters.map((parameter) => this.of(parameter, shape)).join(", ")}]`;
  }

  byName(parameters: readonly AbiParameter[], shape: Representation): string {
    const named = new Map(
      parameters.flatMap((parameter) => (parameter.name ? [[parameter.name, parameter] as const] : [])),
    );
    const members = [...named].map(([name, parameter]) => `${propertyKey(name)}: ${this.of(parameter, shape)}`);
    return members.length > 0 ? `{ ${members.join("; ")} }` : "{}";
  }

  /** Several values as one. ethers returns an array that also has their names. */
  together(parameters: readonly AbiParameter[], shape: Representation): string {
    const named = parameters.filter((parameter) => parameter.name).length;
    if (named === 0) return this.byPosition(parameters, shape);
    if (shape === "output") return `${this.byPosition(parameters, shape)} & ${this.byName(parameters, shape)}`;
    return named === parameters.length ? this.byName(parameters, shape) : this.byPosition(parameters, shape);
  }

  /** An event's `params`. Where they are an array, it also has the names that arrays leave free. */
  eventParams(parameters: readonly AbiParameter[]): string {
    const type = this.together(parameters, "params");
    const named = parameters.filter(({ name }) => name && !(name in [])).reverse();
    return parameters.every(({ name }) => name) || named.length === 0
      ? type
      : `${type} & ${this.byName(named, "params")}`;
  }

  /** The structs met so far. */
  declarations(): string[] {
    const aliases = [...this.#aliases.values()].map(({ name, type }) => `type ${name} = ${type};`);
    const exported = [...this.#structs].flatMap(([namespace, members]) => {
      const lines = [...members].map(([name, alias]) => `export type ${name} = ${alias};`);
      return namespace ? block(`export declare namespace ${namespace}`, lines) : lines;
    });
    return [...aliases, ...exported];
  }

  #struct(parameter: AbiParameter, components: readonly AbiParameter[], shape: Representation): string {
    const [, namespace = "", struct] = /^struct (?:(.+)\.)?([^.[]+)/.exec(parameter.internalType ?? "") ?? [];
    const key = JSON.stringify([shape, namespace, struct, components]);
    const known = this.#aliases.get(key);
    if (known) return known.name;
    const name = this.#nameAlias(`${struct ?? "Tuple"}$${shape}`);
    this.#aliases.set(key, { name, type: this.together(components, shape) });
    if (struct && shape !== "params") {
      this.#exportStruct(namespace, struct, name, shape);
      this.#struct(parameter, components, shape === "input" ? "output" : "input");
    }
    return name;
  }

  #exportStruct(namespace: string, struct: string, alias: string, shape: Representation): void {
    const scope = namespace && capitalise(identifier(namespace));
    const members = this.#structs.get(scope) ?? new Map<string, string>();
    const name = `${capitalise(identifier(struct))}${shape === "input" ? "Struct" : "StructOutput"}`;
    if (!members.has(name)) members.set(name, alias);
    this.#structs.set(scope, members);
  }
}

function familyOf(type: string): string {
  const integer = /^u?int(\d*)$/.exec(type);
  if (integer) return Number(integer[1] || 256) <= MAX_NUMBER_BITS ? "smallInteger" : "integer";
  if (/^u?fixed/.test(type)) return "string";
  return /^(bytes?\d*|function)$/.test(type) ? "bytes" : type;
}
