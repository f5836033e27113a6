import { defineConfig } from "vitest/config";

/** `npm run test:quick`: files that take a second or two, and need no PostgreSQL server, root or other program. */
const QUICK = [
  "test/*.test.ts",
  "test/cli/command-line.test.ts",
  "test/database/line-order.test.ts",
  "test/families/cosmos/blocks.test.ts",
  "test/families/evm/manifest/*.test.ts",
  "test/families/evm/runtime/{arguments,decoder,event-versions,order}.test.ts",
  "test/indexer/block-order.test.ts",
  "test/mapping/{bundle,families}.test.ts",
  "test/project/*.test.ts",
  "test/query/api/{refusals,sql}.test.ts",
  "test/query/service/literals.test.ts",
  "test/rpc/{classify,rate-limit}.test.ts",
  "test/store/records.test.ts",
  "test/sync/{missing-parts,payload}.test.ts",
  "test/sync/logs/{clean,range-controller}.test.ts",
];

export default defineConfig(({ mode }) => ({
  // Vite would pick graphql's ES build, while Node gives other packages its CommonJS one, and the two do not mix.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    include: mode === "quick" ? QUICK : ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    // Most tests wait for processes and servers, so there are more workers than a small machine has cores.
    maxWorkers: 3,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
}));
