// The types that tie generated code to the runtime. A project that has SubQuery's packages keeps their types, since
// its handlers import them and a global can be declared only once.

import type { HandlerGlobals } from "../../mapping/arguments.js";
import { SUBQUERY_PACKAGES } from "../build/packages.js";
import { block } from "./syntax.js";

type IsInstalled = (name: string) => boolean;

const SUBQUERY_GLOBALS: (keyof HandlerGlobals)[] = [
  "store",
  "logger",
  "chainId",
  "cache",
  "api",
  "unsafeApi",
  "createDynamicDatasource",
];

const SHARED_TYPES = `
export type Log<Args extends ethereum.EthereumResult, Params> = ethereum.EthereumLog<Args> & { params: Params };
export type LightLog<Args extends ethereum.EthereumResult, Params> = ethereum.LightEthereumLog<Args> & { params: Params };
export type Transaction<Args extends ethereum.EthereumResult, Params> = ethereum.EthereumTransaction<Args> & { params: Params };

export type Condition<Row> = core.FieldsExpression<Row>;
export type PageOptions<Row> = Partial<core.GetOptions<Row>>;

type Id = string | number | bigint;

/** The global store, as entity classes use it. */
export interface EntityStore {
  get<Row>(entity: string, id: Id): Promise<Row | undefined>;
  getOneByField<Row>(entity: string, field: keyof Row, value: unknown): Promise<Row | undefined>;
  getByField<Row>(entity: string, field: keyof Row, value: unknown, options?: object): Promise<Row[]>;
  getByFields<Row>(entity: string, filter: Condition<Row>[], options?: object): Promise<Row[]>;
  set(entity: string, id: Id, row: object): Promise<void>;
  remove(entity: string, id: Id): Promise<void>;
}`;

export function runtimeFile(isInstalled: IsInstalled): string[] {
  const from = (name: string): string => (isInstalled(name) ? name : "chainloom");
  const hasSubQuery = isInstalled("@subql/types-ethereum");
  const globals = [...(hasSubQuery ? [] : SUBQUERY_GLOBALS), "client"];
  return [
    ...(hasSubQuery ? ['import "@subql/types-ethereum/dist/global";'] : []),
    `import type * as core from "${from("@subql/types-core")}";`,
    `import type * as ethereum from "${from("@subql/types-ethereum")}";`,
    'import type { HandlerGlobals } from "chainloom";',
    "",
    ...block(
      "declare global",
      globals.map((name) => `const ${name}: HandlerGlobals["${name}"];`),
    ),
    SHARED_TYPES,
  ];
}

/** Lets an editor follow imports of the SubQuery packages that are not installed. */
export function packagesFile(isInstalled: IsInstalled): string[] {
  return SUBQUERY_PACKAGES.filter((name) => !isInstalled(name)).flatMap((name) =>
    block(`declare module "${name}"`, ['export * from "chainloom";']),
  );
}
