// `chainloom/testing`: runs a project's handlers on made-up events, with no RPC and no server.

import { pino } from "pino";
import { ChainloomError } from "../../common/errors.js";
import type { TestChain } from "../../families/evm/tooling/testing/public.js";
import { loadFamily } from "../../families/index.js";
import { loadMappingFamily } from "../../mapping/mapping.js";
import { createMemoryStore } from "../../store/memory-store.js";
import type { HandlerStore } from "../../store/types.js";
import { buildProject } from "../build/build.js";
import { generateCode } from "../codegen/generate.js";
import { loadWholeProject } from "../whole-project.js";
import { MockedEffects } from "./mocked-effects.js";

export type * from "../../families/cosmos/tooling/testing/public.js";
export type * from "../../families/evm/tooling/testing/public.js";
export type * from "../../families/substrate/tooling/testing/public.js";

export interface TestOptions {
  /** The project's folder or manifest. The default is the current folder. */
  project?: string;
  /** False runs the bundle as it is. By default the project's code is generated and built first. */
  build?: boolean;
  /** Set over the project's `.env`. */
  env?: Record<string, string>;
}

type Answer = object | string | number | bigint | boolean | null | undefined;

export interface TestIndexer {
  /** The rows that all chains share. Use it to arrange them and to read them. */
  store: HandlerStore;
  /** What has been logged, as pino's objects, with the text in `msg`. */
  logs: Record<string, unknown>[];
  /** Answers an effect on every chain, with a value or by a function of the input. `fetch` runs the real fetcher. */
  mockEffect<Input>(name: string, answer: ((input: Input, fetch: () => unknown) => unknown) | Answer): void;
  /** The id can be left out when the project has one chain. `Chain` is the test chain of its family. */
  chain<Chain = TestChain>(chainId?: string | number): Chain;
}

/** Each indexer starts with no rows, and with handlers that have just been loaded. */
export async function createTestIndexer(options: TestOptions = {}): Promise<TestIndexer> {
  const project = await loadWholeProject(options.project);
  if (options.build !== false) {
    await generateCode(project);
    await buildProject(project, { typeCheck: false });
  }
  const store = createMemoryStore(project.model);
  const logs: Record<string, unknown>[] = [];
  const logger = pino({ base: undefined, level: "trace" }, { write: (line) => void logs.push(JSON.parse(line)) });
  const effects = new MockedEffects(logger);
  const env = { ...project.env, ...options.env };
  const chains = await Promise.all(
    project.chains.map(async (manifest) => {
      const testing = await (await loadFamily(manifest.family, "tooling")).testing();
      return testing.createTestChain({
        manifest,
        family: await loadMappingFamily(manifest),
        store,
        effects,
        logger,
        env,
      });
    }),
  );

  function chain<Chain>(chainId?: string | number): Chain {
    const found = chains.filter((each) => chainId === undefined || each.chainId === String(chainId));
    if (found.length === 1) return found[0] as Chain;
    const ids = chains.map((each) => each.chainId).join(", ");
    throw new ChainloomError("bad-test", `Give chain() one of the project's chain ids: ${ids}.`);
  }
  return { store, logs, chain, mockEffect: (name, answer) => effects.mock(name, answer) };
}
