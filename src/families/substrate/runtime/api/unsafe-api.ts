// The `unsafeApi` global: `api` at the head of the chain, with every RPC method, and `at` for any block.

import { AT_BLOCK, READ_STORAGE, THIS_BLOCK } from "../../protocol.js";
import type { Decoder } from "../decoder.js";
import { createApi } from "./api.js";
import { findBlock, type NamedBlock, type PinnedChain } from "./sections.js";

type Chain = Pick<PinnedChain, "request" | "decoderOf">;

export interface UnsafeApi {
  value: object;
  specVersion: number;
}

export async function createUnsafeApi(chain: Chain, chainId: string): Promise<UnsafeApi> {
  async function head(): Promise<NamedBlock> {
    const hash = await chain.request<string>("chain_getBlockHash", []);
    const { number } = await chain.request<{ number: string }>("chain_getHeader", [hash]);
    return { height: Number(number), hash };
  }

  function apiAt(decoder: Decoder, find: () => NamedBlock | Promise<NamedBlock>): object {
    async function request<Result>(method: string, params: unknown[]): Promise<Result> {
      if (method !== READ_STORAGE && !params.includes(THIS_BLOCK)) return chain.request(method, params);
      const { height, hash } = await find();
      return chain.request(AT_BLOCK, [height, hash, method, params]);
    }
    return createApi(() => decoder, { ...chain, request });
  }

  const { decoder } = await findBlock(chain, (await head()).hash);
  const { registry, description, loaded } = decoder;
  const value = Object.assign(apiAt(decoder, head), {
    async at(hash: unknown) {
      const found = await findBlock(chain, registry.createTypeUnsafe("Hash", [hash]).toHex());
      return apiAt(found.decoder, () => found.block);
    },
    createType: registry.createType.bind(registry),
    genesisHash: registry.createTypeUnsafe("Hash", [chainId]),
    runtimeChain: registry.createTypeUnsafe("Text", [description.chain]),
    runtimeMetadata: loaded.metadata,
    isConnected: true,
  });
  return {
    value: Object.assign(value, { isReady: Promise.resolve(value) }),
    specVersion: description.version.specVersion,
  };
}
