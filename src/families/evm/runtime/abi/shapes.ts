// Turns raw ABI values (words, strings and lists of them) into what ethers v5 and viem give for their types.

import type { AbiParameter } from "viem";
import { componentsOf } from "../../manifest/signatures.js";
import { wordTypeOf } from "./words.js";

export interface Shape {
  /** The type to split the data by, with every word as `bytes32` and no names, so that nothing is interpreted yet. */
  rawType: AbiParameter;
  /** How many words the value takes in the head of the data, where a dynamic value has only its offset. */
  headWords: number;
  dynamic: boolean;
  isWord: boolean;
  ethers(raw: unknown): unknown;
  viem(raw: unknown): unknown;
}

/** A position in an ethers `Result`, and the name by which it can also be read. */
export type NamedPosition = [position: number, name: string];

const ARRAY_TYPE = /^(.+)\[(\d*)\]$/;
const RAW_WORD = { rawType: { type: "bytes32" }, headWords: 1, dynamic: false, isWord: true };

/** An indexed string, bytes, array or tuple, of which a log holds only the hash. */
export const HASHED: Shape = { ...RAW_WORD, ethers: (hash) => ({ _isIndexed: true, hash }), viem: (hash) => hash };

/** Undefined for a type that the ABI encoding does not have, such as a library's storage reference. */
function shapeOf(parameter: AbiParameter): Shape | undefined {
  const { type } = parameter;
  const array = ARRAY_TYPE.exec(type);
  if (array) {
    const item = shapeOf({ ...parameter, type: array[1] });
    return item && arrayShape(item, array[2]);
  }
  if (type === "tuple") return tupleShape(componentsOf(parameter));
  if (type === "string" || type === "bytes") {
    return { rawType: { type }, headWords: 1, dynamic: true, isWord: false, ethers: (raw) => raw, viem: (raw) => raw };
  }
  const word = wordTypeOf(type);
  return word && { ...RAW_WORD, ...word };
}

export function shapesOf(parameters: readonly AbiParameter[]): Shape[] | undefined {
  const shapes = parameters.map(shapeOf);
  return shapes.every((shape) => shape !== undefined) ? shapes : undefined;
}

function arrayShape(item: Shape, length: string): Shape {
  const dynamic = length === "" || item.dynamic;
  return {
    rawType: { ...item.rawType, type: `${item.rawType.type}[${length}]` },
    headWords: dynamic ? 1 : item.headWords * Number(length),
    dynamic,
    isWord: false,
    ethers: (raw: unknown[]) => Object.freeze(raw.map(item.ethers)),
    viem: (raw: unknown[]) => raw.map(item.viem),
  };
}

function tupleShape(components: readonly AbiParameter[]): Shape | undefined {
  const shapes = shapesOf(components);
  if (!shapes) return undefined;
  const dynamic = shapes.some((shape) => shape.dynamic);
  const positions = uniqueNames(components);
  const keys = viemKeys(components);
  return {
    rawType: { type: "tuple", components: shapes.map((shape) => shape.rawType) },
    headWords: dynamic ? 1 : countHeadWords(shapes),
    dynamic,
    isWord: false,
    ethers: (raw: unknown[]) => toResult(shapes, positions, raw),
    viem: (raw: unknown[]) => toViemTuple(shapes, keys, raw),
  };
}

export function countHeadWords(shapes: Shape[]): number {
  return shapes.reduce((sum, shape) => sum + shape.headWords, 0);
}

/** How ethers names a tuple's members and a call's parameters: a name that stands twice is left out. */
export function uniqueNames(parameters: readonly AbiParameter[]): NamedPosition[] {
  const names = parameters.map(({ name }) => (name === "length" ? "_length" : name));
  return firstNames(names.map((name) => (names.indexOf(name) === names.lastIndexOf(name) ? name : undefined)));
}

/** How ethers names an event's parameters: the first of a name has it, and none hides a member of arrays. */
export function firstNames(names: (string | undefined)[]): NamedPosition[] {
  return names.flatMap((name, position): NamedPosition[] =>
    name && !(name in []) && names.indexOf(name) === position ? [[position, name]] : [],
  );
}

/** viem gives an object only if every member has a name. */
export function viemKeys(parameters: readonly AbiParameter[]): string[] | undefined {
  const names = parameters.map(({ name }) => name ?? "");
  return names.length > 0 && !names.includes("") ? names : undefined;
}

export function toResult(shapes: Pick<Shape, "ethers">[], names: NamedPosition[], raw: unknown[]): readonly unknown[] {
  const result: unknown[] = new Array(shapes.length);
  for (let at = 0; at < shapes.length; at++) result[at] = shapes[at].ethers(raw[at]);
  const byName = result as unknown as Record<string, unknown>;
  for (const named of names) byName[named[1]] = result[named[0]];
  return Object.freeze(result);
}

export function toViemTuple(shapes: Shape[], keys: string[] | undefined, raw: unknown[]): unknown {
  if (!keys) return shapes.map((shape, at) => shape.viem(raw[at]));
  const values: Record<string, unknown> = {};
  for (let at = 0; at < shapes.length; at++) values[keys[at]] = shapes[at].viem(raw[at]);
  return values;
}
