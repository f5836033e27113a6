// The types that tie generated code to the runtime. A project that has SubQuery's packages keeps their types, since
// its handlers import them and a global can be declared only once.

import type { HandlerGlobals } from "../../families/evm/runtime/arguments.js";
import { SUBQUERY_PACKAGES } from "../build/packages.js";
import { block } from "./syntax.js";

type IsInstalled = (name: string) => boolean;

const CORE_GLOBALS: (keyof HandlerGlobals)[] = ["store", "logger", "chainId", "cache", "createDynamicDatasource"];
const SUBQUERY_GLOBALS: (keyof HandlerGlobals)[] = [...CORE_GLOBALS, "api", "unsafeApi"];
/** The packages that declare globals, the one with the most first. */
const GLOBAL_PACKAGES = [
  { name: "@subql/types-ethereum", globals: SUBQUERY_GLOBALS },
  { name: "@subql/types-core", globals: CORE_GLOBALS },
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

/** `own` are the globals that the project declares for itself. */
export function runtimeFile(isInstalled: IsInstalled, own: Set<string>): string[] {
  const from = (name: string): string => (isInstalled(name) ? name : "chainloom");
  const hasSubQuery = isInstalled("@subql/types-ethereum");
  const declarer = GLOBAL_PACKAGES.find(
    ({ name, globals }) => hasSubQuery && isInstalled(name) && !globals.some((global) => own.has(global)),
  );
  const globals = [...SUBQUERY_GLOBALS, "client" as const].filter(
    (name) => !own.has(name) && !declarer?.globals.includes(name),
  );
  return [
    ...(declarer ? [`import "${declarer.name}/dist/global";`] : []),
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
