// The types that tie generated code to the runtime. A project that has SubQuery's packages keeps their types, since
// its handlers import them and a global can be declared only once.

import { addTo } from "../../common/lists.js";
import type { CommonGlobals } from "../../mapping/public.js";
import { standInsFor } from "../build/packages.js";
import type { ProjectFamily } from "../families.js";
import { block } from "./syntax.js";

type IsInstalled = (name: string) => boolean;

const CORE_GLOBALS: (keyof CommonGlobals)[] = ["store", "logger", "chainId", "cache", "createDynamicDatasource"];
const COMMON_GLOBALS: (keyof CommonGlobals)[] = [...CORE_GLOBALS, "effect"];

const SHARED_TYPES = `
export type Condition<Row> = core.FieldsExpression<Row> | [field: keyof Row, operator: "<" | "<=" | ">" | ">=", value: Row[keyof Row]];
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
export function runtimeFile(families: ProjectFamily[], isInstalled: IsInstalled, own: Set<string>): string[] {
  const installed = families.filter(({ typesPackage }) => isInstalled(typesPackage));
  const hasCore = isInstalled("@subql/types-core");
  // SubQuery's packages that declare globals, those with the most first.
  const declarers = [
    ...installed.map(({ typesPackage, tooling }) => ({
      name: typesPackage,
      globals: [...CORE_GLOBALS, ...tooling.codegen.globals.subquery],
    })),
    ...(hasCore && installed.length > 0 ? [{ name: "@subql/types-core", globals: CORE_GLOBALS }] : []),
  ];
  const declarer = declarers.find(({ globals }) => !globals.some((global) => own.has(global)));
  // A global that several families have, such as `api`, gets all of their types.
  const types = new Map(COMMON_GLOBALS.map((name): [string, string[]] => [name, [globalType("chainloom", name)]]));
  for (const { entryPoint, codegen } of families.map(({ tooling }) => tooling)) {
    for (const name of [...codegen.globals.subquery, ...codegen.globals.own])
      addTo(types, name, globalType(entryPoint, name));
  }
  const globals = [...types].filter(([name]) => !own.has(name) && !declarer?.globals.some((global) => global === name));
  return [
    ...(declarer ? [`import "${declarer.name}/dist/global";`] : []),
    `import type * as core from "${hasCore ? "@subql/types-core" : "chainloom"}";`,
    ...families.flatMap(
      ({ typesPackage, tooling }) =>
        tooling.codegen.declarations?.(isInstalled(typesPackage) ? typesPackage : tooling.entryPoint) ?? [],
    ),
    "",
    ...block(
      "declare global",
      globals.map(([name, all]) => `const ${name}: ${all.join(" & ")};`),
    ),
    SHARED_TYPES,
  ];
}

function globalType(entryPoint: string, name: string): string {
  return `import("${entryPoint}").HandlerGlobals["${name}"]`;
}

/** Lets an editor follow imports of the SubQuery packages that are not installed. */
export function packagesFile(families: ProjectFamily[], isInstalled: IsInstalled): string[] {
  return [...standInsFor(families)]
    .filter(([name]) => name.startsWith("@subql/") && !isInstalled(name))
    .flatMap(([name, entryPoint]) => block(`declare module "${name}"`, [`export * from "${entryPoint}";`]));
}
