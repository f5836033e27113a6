// Encodes made-up events and calls by the project's ABIs, so that handlers get them through the real decoder.

import {
  type Abi,
  type AbiEvent,
  type AbiFunction,
  encodeAbiParameters,
  encodeEventTopics,
  encodeFunctionData,
  parseAbiItem,
} from "viem";
import { ChainloomError } from "../../../../common/errors.js";
import type { DynamicSource } from "../../../../project/manifest.js";
import type { EvmDataSource, EvmManifest, EvmTemplate } from "../../manifest/types.js";
import type { LogSpec, Params, RawLogSpec } from "./specs.js";

interface Items {
  event: AbiEvent;
  function: AbiFunction;
}

interface Place {
  address?: string | string[];
  abi: Abi;
}

/** For an event that no source with an address has. */
export const SOME_CONTRACT = "0x000000000000000000000000000000000000c0de";

export class Encoder {
  readonly #manifest: EvmManifest;
  readonly #created: () => DynamicSource[];

  constructor(manifest: EvmManifest, created: () => DynamicSource[]) {
    this.#manifest = manifest;
    this.#created = created;
  }

  log(spec: LogSpec): Required<RawLogSpec> {
    if ("topics" in spec) return { data: "0x", ...spec };
    const { item, address = SOME_CONTRACT } = this.find("event", spec.event, spec.address);
    const values = inOrder(item, spec.params);
    const indexedValues = values.filter((_, at) => item.inputs[at].indexed);
    const dataValues = values.filter((_, at) => !item.inputs[at].indexed);
    const dataInputs = item.inputs.filter((input) => !input.indexed);
    const topics = encodeEventTopics({ abi: [{ ...item, anonymous: false }], args: indexedValues });
    return {
      address,
      topics: (item.anonymous ? topics.slice(1) : topics) as string[],
      data: encodeAbiParameters(dataInputs, dataValues),
    };
  }

  /** The event or function, preferring the ABI of the source at `address`, and the address that it belongs at. */
  find<Type extends keyof Items>(type: Type, text: string, address?: string): { item: Items[Type]; address?: string } {
    const signature = text.includes("(")
      ? parseAbiItem(`${type} ${text.replace(`${type} `, "")}` as string)
      : undefined;
    const name = signature && "name" in signature ? signature.name : text;
    const itemsOf = ({ abi }: Place): Items[Type][] =>
      abi.filter((item): item is Items[Type] => item.type === type && item.name === name);
    const places = this.#places().filter((place) => itemsOf(place).length > 0);
    const place =
      places.find((each) => address && [each.address].flat().includes(address.toLowerCase())) ?? places.at(0);
    const items = signature ? [signature as Items[Type]] : place ? itemsOf(place) : [];
    if (items.length === 1) return { item: items[0], address: address ?? [place?.address].flat()[0] };
    const problem = items.length === 0 ? `No ABI of ${this.#manifest.file} has` : "The ABI has more than one";
    throw new ChainloomError("bad-test", `${problem} ${type} named "${text}". Give its whole signature.`);
  }

  /** The sources' own ABIs come first, with the newest of created sources before older ones. */
  #places(): Place[] {
    const { dataSources, templates } = this.#manifest;
    const instances = this.#created().flatMap(({ templateName, args }) =>
      templates
        .filter(({ name }) => name === templateName)
        .map((template) => ({ ...template, address: (args?.address as string)?.toLowerCase() ?? template.address })),
    );
    const sources: (EvmDataSource | EvmTemplate)[] = [...dataSources, ...instances.reverse(), ...templates];
    return [
      ...sources.map(({ address, assets, abiName }) => ({ address, abi: assets[abiName ?? ""]?.abi ?? [] })),
      ...sources.flatMap(({ assets }) => Object.values(assets)),
    ];
  }
}

export function encodeCall(item: AbiFunction, params: Params | undefined): string {
  return encodeFunctionData({ abi: [item], args: inOrder(item, params) });
}

function inOrder({ name, inputs }: AbiEvent | AbiFunction, params: Params = []): unknown[] {
  return inputs.map((input, at) => {
    const value = Array.isArray(params) ? params[at] : (params as Record<string, unknown>)[input.name ?? ""];
    if (value !== undefined && value !== null) return value;
    throw new ChainloomError("bad-test", `The params of ${name} lack "${input.name || at}" (${input.type}).`);
  });
}
