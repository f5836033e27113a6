// A small project with a token, a factory and a template.
import { parseAbi } from "viem";
import { TOKEN } from "../../support/chain.js";

const abi = parseAbi([
  "event Transfer(address indexed from, address indexed to, uint256 value)",
  "event Opened(address vault, string label)",
  "event Paid(uint256 amount)",
  "function transfer(address to, uint256 value)",
  "function balanceOf(address owner) view returns (uint256)",
]);

const source = (handlers: object[]) => ({
  kind: "ethereum/Runtime",
  assets: { token: { file: "./abis/token.json" } },
  mapping: { file: "./dist/index.js", handlers },
});
const onLog = (handler: string, topic: string) => ({
  kind: "ethereum/LogHandler",
  handler,
  filter: { topics: [topic] },
});

export const projectFiles = {
  "abis/token.json": JSON.stringify(abi),
  "schema.graphql": "type Note @entity { id: ID! text: String amount: BigInt code: Bytes }",
  "project.json": JSON.stringify({
    specVersion: "1.0.0",
    schema: { file: "./schema.graphql" },
    network: { chainId: "1", endpoint: "http://127.0.0.1:1" },
    dataSources: [
      {
        startBlock: 5,
        options: { abi: "token", address: TOKEN },
        ...source([
          onLog("handleTransfer", "Transfer(address,address,uint256)"),
          onLog("handleOpened", "Opened(address,string)"),
          {
            kind: "ethereum/TransactionHandler",
            handler: "handleCall",
            filter: { function: "transfer(address,uint256)" },
          },
        ]),
      },
    ],
    templates: [{ name: "Vault", options: { abi: "token" }, ...source([onLog("handlePaid", "Paid(uint256)")]) }],
  }),
  "src/index.ts": `
    import { createVaultDatasource, Note } from "./types";
    import { Token__factory } from "./types/contracts";

    export async function handleTransfer(log) {
      const total = (await Note.get("total"))?.amount ?? 0n;
      await Note.create({ id: "total", amount: total + log.params.value, code: "0xab" }).save();
    }
    export async function handleCall(call) {
      const { status } = await call.receipt();
      await Note.create({ id: "call", text: call.to + " " + status, amount: call.args.value.toBigInt() }).save();
    }
    export async function handleOpened(log) {
      logger.info("opened %s", log.args.label + (process.env.SUFFIX ?? ""));
      await createVaultDatasource({ address: log.args.vault });
    }
    export async function handlePaid(log) {
      const note = Note.create({ id: "paid" });
      try {
        note.amount = (await Token__factory.connect("${TOKEN}", api).balanceOf(log.address)).toBigInt();
        const call = { address: "${TOKEN}", abi: Token__factory.abi, functionName: "balanceOf", args: [log.address] };
        note.text = String(await client.multicall({ contracts: [call, call], allowFailure: false }));
      } catch (error) {
        note.text = error.reason;
      }
      await note.save();
    }`,
};
