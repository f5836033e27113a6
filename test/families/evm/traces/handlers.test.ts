import { expect, test } from "vitest";
import { createTestIndexer } from "../../../../src/tooling/testing/index.js";
import { edit, loadChain, MANIFEST } from "../../../project/support.js";
import { accountAddress, TOKEN } from "../../../support/chain.js";
import { runCli, writeFiles } from "../../../support/cli.js";
import { projectFiles } from "../../../tooling/testing/project.js";

const [ALICE, BOB, VAULT] = [1, 2, 3].map(accountAddress);
const on = (kind, handler, filter?) => ({ kind: `ethereum/${kind}Handler`, handler, filter });
const FILTERS = {
  all: undefined,
  reverted: { success: false },
  paying: { withValue: true, success: "any" },
  outgoing: { from: "Source" },
  outgoingByAddress: { from: TOKEN },
  fromAlice: { from: [ALICE] },
  toBob: { to: BOB, type: ["delegatecall", "staticcall"] },
  creations: { type: "create" },
};

const manifest = JSON.parse(projectFiles["project.json"]);
manifest.dataSources[0].mapping.handlers = [
  on("Trace", "transfer", { function: "transfer" }),
  on("Log", "opened", { topics: ["Opened"] }),
  on("Transaction", "succeeded", { success: true }),
  on("Transaction", "failed", { success: "no" }),
  ...Object.entries(FILTERS).map(([name, filter]) => on("Trace", name, filter)),
];
manifest.templates[0].mapping.handlers = [on("Trace", "vault"), on("Trace", "once", { to: ALICE })];
const project = writeFiles({
  ...projectFiles,
  "project.json": JSON.stringify(manifest),
  "tsconfig.json": JSON.stringify({
    compilerOptions: { strict: true, skipLibCheck: true, target: "es2020" },
    include: ["src"],
  }),
  "src/index.ts": `
    import type { EthereumTrace, EthereumTransaction } from "chainloom";
    import { createVaultDatasource } from "./types";
    import type { OpenedLog, TransferTrace } from "./types/abi-interfaces/Token";

    const note = (name: string) => async (trace: EthereumTrace) => logger.info(name + " [" + trace.traceAddress + "]");
    ${[...Object.keys(FILTERS), "vault", "once"].map((name) => `export const ${name} = note("${name}");`).join("\n")}
    export const succeeded = async ({ value }: EthereumTransaction) => logger.info("succeeded " + value);
    export const failed = async ({ value }: EthereumTransaction) => logger.info("failed " + value);
    export async function transfer(trace: TransferTrace) {
      const amount: bigint = trace.params[1];
      logger.info("transfer " + amount + " in " + trace.transaction.value);
    }
    export async function opened(log: OpenedLog) {
      logger.info("opened");
      await createVaultDatasource({ address: log.params.vault });
    }`,
});

async function handled(...transactions) {
  const { chain, logs } = await createTestIndexer({ project });
  await chain().block({ transactions });
  return logs.map(({ msg }) => msg);
}

test("generated types fit trace handlers", async () => {
  for (const command of ["codegen", "build"])
    expect(await runCli([command], { cwd: project })).toMatchObject({ status: 0 });
});

test("each filter gets its frames", async () => {
  const calls = [
    {
      to: TOKEN,
      function: "transfer",
      params: [BOB, 5n],
      calls: [
        { type: "delegatecall", to: BOB, value: 1n },
        { type: "create", to: VAULT },
      ],
    },
    { to: BOB, reverted: true, calls: [{ to: TOKEN, value: 2n }] },
  ];
  expect(await handled({ to: ALICE, value: 9n, calls })).toEqual([
    ...["transfer 5 in 9", "all [0]", "fromAlice [0]"],
    ...["outgoing [0,0]", "outgoingByAddress [0,0]", "toBob [0,0]"],
    ...["outgoing [0,1]", "outgoingByAddress [0,1]", "creations [0,1]"],
    ...["reverted [1,0]", "paying [1,0]"],
  ]);
});

test("frames follow their transaction and its logs, so a new source gets those of its first transaction", async () => {
  const opening = (vault) => ({ event: "Opened", params: [vault, ""] });
  expect(
    await handled(
      { to: VAULT },
      { to: TOKEN, logs: [opening(VAULT), opening(BOB)], calls: [{ from: BOB, to: VAULT, calls: [{ to: ALICE }] }] },
      { to: TOKEN, value: 7n, reverted: true },
    ),
  ).toEqual([
    "succeeded 0",
    "opened",
    "opened",
    "all []",
    "vault [0]",
    "once [0,0]",
    "failed 7",
    "reverted []",
    "paying []",
  ]);
});

test.for([
  [{ from: "source", to: "source" }, /Only one of "from" and "to"/],
  [{ to: ["source", BOB] }, /cannot be in a list/],
  [{ to: [] }, /The list is empty/],
  [{ to: null }, /filter.to/],
  [{ type: "create3" }, /one of call, delegatecall/],
  [{ success: "maybe" }, /true, false or any/],
])("the filter %j is refused", async ([filter, message]) => {
  const handlers = `handlers: ${JSON.stringify([on("Trace", "handle", filter)])}\n`;
  await expect(loadChain(edit(MANIFEST, [/handlers:.*/s, handlers]))).rejects.toThrow(message);
});
