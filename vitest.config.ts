import { defineConfig } from "vitest/config";

export default defineConfig({
  // Vite would pick graphql's ES build, while Node gives other packages its CommonJS one, and the two do not mix.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
