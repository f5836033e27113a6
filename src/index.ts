// What `import ... from "chainloom"` gives. It also stands in for the `@subql/*` packages that a project lacks.
// It is bundled with the handlers, so the only code that it imports is dropped from a bundle that does not use it.

export { BigDecimal } from "./common/decimal.js";
// Not `export type *`, which TypeScript 4 cannot read.
export * from "./families/evm/public.js";
export * from "./mapping/public.js";
export * from "./service/hooks/context.js";

/** Declares a case for `chainloom test`: save some entities, run a handler on a real block, and expect others. */
export function subqlTest(
  name: string,
  blockHeight: number,
  dependentEntities: object[],
  expectedEntities: object[],
  handler: string,
): void {
  const scope = globalThis as { subqlTests?: object[] };
  scope.subqlTests ??= [];
  scope.subqlTests.push({ name, blockHeight, dependentEntities, expectedEntities, handler });
}
