// The only generated code that imports ethers. It takes the parts that it needs, and runs nothing on being loaded,
// so a bundle holds only the factories that its handlers use.

import { indent, quote } from "../../../../tooling/codegen/syntax.js";
import type * as connector from "../../runtime/globals/contracts/connector.js";
import type { GeneratedContract } from "./abi-members.js";

/** Restated, so that codegen need not load the runtime. The compiler keeps the two equal. */
const CONNECTOR_KEY: typeof connector.CONNECTOR_KEY = "chainloom.createConnector";

export const COMMON_FILE = `import { Interface } from "@ethersproject/abi";
import type { JsonFragment } from "@ethersproject/abi";
import type { Provider } from "@ethersproject/abstract-provider";
import type { Signer } from "@ethersproject/abstract-signer";
import { BigNumber } from "@ethersproject/bignumber";
import { Contract } from "@ethersproject/contracts";
import type { BaseContract, Event, EventFilter } from "@ethersproject/contracts";

export type { Interface } from "@ethersproject/abi";
export type { BigNumber, BigNumberish } from "@ethersproject/bignumber";
export type { BytesLike } from "@ethersproject/bytes";
export type { CallOverrides, ContractTransaction } from "@ethersproject/contracts";

export type Hex = \`0x\${string}\`;
export type SignerOrProvider = Signer | Provider;
export type PromiseOrValue<Value> = Value | Promise<Value>;

export interface TypedEvent<ByPosition extends unknown[] = unknown[], ByName = unknown> extends Event {
  args: ByPosition & ByName;
}

export interface TypedEventFilter<Found extends TypedEvent> extends EventFilter {
  /** Never set: it carries the type. */
  readonly found?: Found;
}

export interface TypedContract extends BaseContract {
  connect(signerOrProvider: SignerOrProvider | string): this;
  attach(address: string): this;
  queryFilter<Found extends TypedEvent>(filter: TypedEventFilter<Found> | string, from?: string | number, to?: string | number): Promise<Found[]>;
}

const KEPT_CONTRACTS = 128;

export function createInterface(abi: readonly unknown[]): Interface {
  return new Interface(abi as JsonFragment[]);
}

type Connect = (address: string) => Contract;
type CreateQuickConnector = (model: Contract, connect: Connect, bigNumbers: typeof BigNumber) => Connect;

/** The global \`api\` offers a quicker way to its contracts. With any other provider they are plain ethers. */
export function createConnector<Typed>(abi: readonly unknown[]): (address: string, through: SignerOrProvider) => Typed {
  const connect = createKeepingConnector(abi);
  const quick = new WeakMap<SignerOrProvider, Connect>();
  return (address, through) => {
    let connectQuickly = quick.get(through);
    if (!connectQuickly) {
      const contract = connect(address, through);
      const create: CreateQuickConnector | undefined = through && Reflect.get(through, Symbol.for(${quote(CONNECTOR_KEY)}));
      if (!create) return contract as unknown as Typed;
      connectQuickly = create(contract, (other) => connect(other, through), BigNumber);
      quick.set(through, connectQuickly);
    }
    return connectQuickly(address) as unknown as Typed;
  };
}

/** Handlers connect anew for each event, and ethers is slow to make a contract, so the latest ones are kept. */
function createKeepingConnector(abi: readonly unknown[]): (address: string, through: SignerOrProvider) => Contract {
  const kept = new Map<string, Contract>();
  let parsed: Interface | undefined;
  return (address, through) => {
    let contract = kept.get(address);
    if (!contract || (contract.signer ?? contract.provider) !== through) {
      parsed = parsed ?? createInterface(abi);
      contract = new Contract(address, parsed, through);
      if (kept.size >= KEPT_CONTRACTS) kept.clear();
      kept.set(address, contract);
    }
    return contract;
  };
}`;

export function factoryFile({ name, files, abi }: GeneratedContract): string[] {
  return [
    `import type * as contract from "../${files.contract}";`,
    'import { createConnector, createInterface } from "../common";',
    'import type { SignerOrProvider } from "../common";',
    "",
    "const abi = [",
    ...indent(abi.map((item) => `${JSON.stringify(item)},`)),
    "] as const;",
    `
/** For viem. Unlike the factory, it brings no ethers into the bundle. */
export const ${name}__abi = abi;

const connect = /* @__PURE__ */ createConnector<contract.${name}>(abi);

export class ${name}__factory {
  static get abi(): typeof abi {
    return abi;
  }

  static createInterface(): contract.${name}Interface {
    return createInterface(abi);
  }

  static connect(address: string, signerOrProvider: SignerOrProvider): contract.${name} {
    return connect(address, signerOrProvider);
  }
}`,
  ];
}

export function factoriesIndexFile(contracts: GeneratedContract[]): string[] {
  return contracts.map(({ name, files }) => `export { ${name}__factory } from "./${files.contract}__factory";`);
}

export function contractsIndexFile(contracts: GeneratedContract[]): string[] {
  return [
    ...contracts.map(({ name, files }) => `export type { ${name} } from "./${files.contract}";`),
    ...contracts.map(({ files }) => `export * from "./factories/${files.contract}__factory";`),
    'export * as factories from "./factories";',
  ];
}
