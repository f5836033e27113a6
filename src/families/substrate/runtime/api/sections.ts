import type { BlockRef } from "../../../../chain/blocks.js";
import type { Decoder } from "../decoder.js";

export type NamedBlock = Pick<BlockRef, "height" | "hash">;

/** The chain as of the block that is being handled. */
export interface PinnedChain {
  block(): NamedBlock;
  /** `THIS_BLOCK` among the parameters stands for the block's hash. Equal calls share an answer. */
  request<Result>(method: string, params: unknown[]): Promise<Result>;
  decoderOf(runtime: string, block: NamedBlock): Decoder | Promise<Decoder>;
}

export type Method = (...args: unknown[]) => Promise<unknown>;
export type Sections<Member> = Record<string, Record<string, Member>>;

/** Maps each member of each section when it is first read, since a runtime has thousands. */
export function mapSections<From, To>(
  sections: Sections<From>,
  map: (member: From, section: string, name: string) => To,
): Sections<To> {
  return mapLazily(sections, (members, section) => mapLazily(members, (member, name) => map(member, section, name)));
}

function mapLazily<From, To>(from: Record<string, From>, map: (value: From, name: string) => To): Record<string, To> {
  const mapped: Record<string, To> = {};
  for (const name of Object.keys(from)) {
    const get = (): To => Object.defineProperty(mapped, name, { value: map(from[name], name) })[name];
    Object.defineProperty(mapped, name, { configurable: true, enumerable: true, get });
  }
  return mapped;
}
