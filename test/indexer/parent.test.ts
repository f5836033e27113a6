import { expect, test } from "vitest";
import { deploy, manifest, startChain } from "../service/support.js";
import { accountAddress, TOKEN, transferLog } from "../support/chain.js";
import { runCli } from "../support/cli.js";
import { hasPostgres } from "../support/database.js";

const CHILD = accountAddress(1);
const contents = () => [{ logs: [transferLog(TOKEN, CHILD, CHILD, 1n), transferLog(CHILD, CHILD, CHILD, 1n)] }];

/** Only the first version creates the source, which the later ones take over. */
function version(folder: string, number: number, endpoint: string, parent?: object) {
  const project = JSON.parse(manifest({ endpoint, sources: [{ endBlock: 6 }], more: { parent } }));
  const [{ mapping, assets, kind }] = project.dataSources;
  const handlers = [{ ...mapping.handlers[0], handler: "onChild" }];
  project.templates = [
    { name: "Child", kind, endBlock: 6, assets, options: { abi: "erc20" }, mapping: { ...mapping, handlers } },
  ];
  assets.erc20.file = `./${folder && "../"}erc20.json`;
  return {
    [`${folder}project.yaml`]: JSON.stringify(project),
    [`${folder}schema.graphql`]: `type Call @entity { id: ID! ${number === 3 ? "note: String" : ""} }`,
    [`${folder}src/index.js`]: `const note = (log, source) => store.set("Call", log.blockNumber + " v${number} " + source, {});
      export const onChild = (log) => note(log, "child");
      export async function handleTransfer(log) {
        await note(log, "token");
        if (${number} === 1) await createDynamicDatasource("Child", { address: log.params.to });
      }`,
  };
}

test.skipIf(!hasPostgres)(
  "each version of a project handles its own blocks, and takes over its parent's database",
  async () => {
    const { endpoint } = await startChain({ contents, head: 20 });
    const app = await deploy(version("v1/", 1, endpoint));
    const published = await runCli(["publish", "-f", "v1", "-o", "v1.car", "--no-type-check"], { cwd: app.folder });
    const reference = /Qm\w{44}/.exec(published.output)?.[0];
    expect(reference, published.output).toBeDefined();
    app.write({
      ...version("v2/", 2, endpoint, { reference, block: 3 }),
      ...version("", 3, endpoint, { reference: "./v2", untilBlock: 5 }),
    });
    for (const folder of ["v2", "."]) {
      expect(await runCli(["build", "-f", folder, "--no-type-check"], { cwd: app.folder })).toMatchObject({
        status: 0,
      });
    }

    const expected = [1, 1, 2, 2, 3, 3].flatMap((number, at) =>
      ["child", "token"].map((source) => `${at + 1} v${number} ${source}`),
    );
    const run = (folder: string) => app.node("-f", folder, "--ipfs=v1.car").ended();
    expect(await run("v2")).toMatchObject({ status: 0 });
    expect((await run(".")).output).toContain("up to block 4 of chain 1");
    await app.command(["reindex", "--targetHeight=3"]).ended();
    expect(await run(".")).toMatchObject({ status: 0 });
    expect((await app.rows("select id from app.calls order by id")).map(({ id }) => id)).toEqual(expected);

    app.write({ "schema.graphql": "type Call @entity { id: ID! note: String! }" });
    expect((await app.node().ended()).output).toMatch(
      /parent: The parent's rows do not fit the schema: Call.note is new and required/,
    );
  },
);
