import type { BlockRef } from "../../../../chain/blocks.js";
import { runtimeIdOf } from "../../items.js";
import type { RuntimeVersion } from "../../scale/registry.js";
import type { Decoder } from "../decoder.js";

export type NamedBlock = Pick<BlockRef, "height" | "hash">;

/** The chain as of one block. */
export interface PinnedChain {
  /** The block that is being handled. Absent for `unsafeApi`, which may ask anything. */
  block?(): NamedBlock;
  /** `THIS_BLOCK` among the parameters stands for the block's hash. Equal calls share an answer. */
  request<Result>(method: string, params: unknown[]): Promise<Result>;
  decoderOf(runtime: string, block: NamedBlock): Decoder | Promise<Decoder>;
}

/** A block, with the runtime that ran it. */
export async function findBlock(chain: PinnedChain, hash: string): Promise<{ block: NamedBlock; decoder: Decoder }> {
  const header = await chain.request<{ number: string; parentHash: string } | null>("chain_getHeader", [hash]);
  if (!header) throw new Error(`The chain has no block ${hash}.`);
  const block = { height: Number(header.number), hash };
  const version = await chain.request<RuntimeVersion>("state_getRuntimeVersion", [
    block.height > 0 ? header.parentHash : hash,
  ]);
  return { block, decoder: await chain.decoderOf(runtimeIdOf(version), block) };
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
