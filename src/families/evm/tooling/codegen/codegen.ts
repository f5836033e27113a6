import type { FamilyCodegen, Modules } from "../../../../chain/tooling.js";
import type { EvmManifest } from "../../manifest/types.js";
import { abiInterfacesFile } from "./abi-interfaces.js";
import { findContracts, type GeneratedContract } from "./abi-members.js";
import { contractFile } from "./contracts.js";
import { COMMON_FILE, contractsIndexFile, factoriesIndexFile, factoryFile } from "./factories.js";

const ARGUMENT_TYPES = `
export type Log<Args extends ethereum.EthereumResult, Params> = ethereum.EthereumLog<Args> & { params: Params };
export type LightLog<Args extends ethereum.EthereumResult, Params> = ethereum.LightEthereumLog<Args> & { params: Params };
export type Transaction<Args extends ethereum.EthereumResult, Params> = ethereum.EthereumTransaction<Args> & { params: Params };
export type Trace<Args extends ethereum.EthereumResult, Params> = import("chainloom").EthereumTrace<Args, Params>;`;

export const codegen: FamilyCodegen<EvmManifest> = {
  async generate(chains) {
    const { contracts, warnings } = findContracts(chains);
    return { modules: contractModules(contracts), contracts: contracts.length, warnings };
  },
  folders: ["contracts", "abi-interfaces"],
  globals: { subquery: ["api", "unsafeApi"], own: ["client"] },
  declarations: (types) => [`import type * as ethereum from "${types}";`, ARGUMENT_TYPES],
};

function contractModules(contracts: GeneratedContract[]): Modules {
  if (contracts.length === 0) return {};
  const modules: Modules = {
    "contracts/common.ts": [COMMON_FILE],
    "contracts/index.ts": contractsIndexFile(contracts),
    "contracts/factories/index.ts": factoriesIndexFile(contracts),
  };
  for (const contract of contracts) {
    modules[`contracts/${contract.files.contract}.ts`] = contractFile(contract);
    modules[`contracts/factories/${contract.files.contract}__factory.ts`] = factoryFile(contract);
    modules[`abi-interfaces/${contract.files.interfaces}.ts`] = abiInterfacesFile(contract);
  }
  return modules;
}
