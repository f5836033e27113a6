// The chain families. No other file names one, and none is loaded until a manifest names it.

import type { ChainFamily } from "../chain/family.js";

export interface FamilyEntry {
  /** The prefix of a manifest's kinds, as in `ethereum/Runtime`. */
  name: string;
  /** SubQuery's packages for the family: the manifest's `runner.node.name`, and what projects import. */
  runner: string;
  typesPackage: string;
  /** Its globals that need a block, which hooks therefore lack. */
  blockGlobals: string[];
  /** Folders of `templates/` for `init`. The first is the default. */
  templates: string[];
  load(): Promise<{ family: ChainFamily }>;
}

/** The first is that of a manifest which names none. */
export const FAMILIES: FamilyEntry[] = [
  {
    name: "ethereum",
    runner: "@subql/node-ethereum",
    typesPackage: "@subql/types-ethereum",
    blockGlobals: ["api", "client"],
    templates: ["erc20", "exchange"],
    load: () => import("./evm/family.js"),
  },
  {
    name: "substrate",
    runner: "@subql/node",
    typesPackage: "@subql/types",
    blockGlobals: ["api"],
    templates: ["balances"],
    load: () => import("./substrate/family.js"),
  },
  {
    name: "cosmos",
    runner: "@subql/node-cosmos",
    typesPackage: "@subql/types-cosmos",
    blockGlobals: ["api"],
    templates: ["ibc"],
    load: () => import("./cosmos/family.js"),
  },
];

/** A command that only the EVM has. */
export const loadImportAbi = (): Promise<typeof import("./evm/tooling/import-abi/import.js")> =>
  import("./evm/tooling/import-abi/import.js");

export function familyEntry(name = FAMILIES[0].name): FamilyEntry {
  const entry = FAMILIES.find((each) => each.name === name);
  if (!entry) throw new Error(`There is no chain family named "${name}".`);
  return entry;
}

/** One part of a family, such as `await loadFamily(manifest.family, "runtime")`. */
export async function loadFamily<Part extends keyof ChainFamily>(
  name: string,
  part: Part,
): Promise<Awaited<ReturnType<ChainFamily[Part]>>> {
  const { family } = await familyEntry(name).load();
  return (await family[part]()) as Awaited<ReturnType<ChainFamily[Part]>>;
}
