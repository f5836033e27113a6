import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { type LoadOptions, loadProject } from "../../src/project/load.js";
import { filesUnder } from "../../src/tooling/output.js";
import { writeFiles } from "../support/cli.js";

export const TOKEN = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48";
export const TRANSFER = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

export const ABI = [
  {
    type: "event",
    name: "Transfer",
    inputs: [
      { name: "from", type: "address", indexed: true },
      { name: "to", type: "address", indexed: true },
      { name: "value", type: "uint256", indexed: false },
    ],
  },
  {
    type: "function",
    name: "fill",
    stateMutability: "nonpayable",
    outputs: [],
    inputs: [
      { name: "side", type: "uint8", internalType: "enum Market.Side" },
      {
        name: "orders",
        type: "tuple[]",
        internalType: "struct Market.Order[]",
        components: [
          { name: "token", type: "address", internalType: "contract IERC20" },
          { name: "amount", type: "uint256" },
        ],
      },
    ],
  },
];

export const MANIFEST = `specVersion: 1.0.0
name: sample
schema:
  file: ./schema.graphql
network:
  chainId: "1"
  endpoint: http://127.0.0.1:8545
dataSources:
  - kind: ethereum/Runtime
    startBlock: 100
    options:
      abi: erc20
      address: "${TOKEN}"
    assets:
      erc20: { file: ./abis/erc20.json }
    mapping:
      file: ./dist/index.js
      handlers:
        - kind: ethereum/LogHandler
          handler: handleTransfer
          filter:
            topics: ["Transfer(address indexed from, address indexed to, uint256 value)"]
`;

export const SCRIPT = `import { EthereumProject, EthereumDatasourceKind, EthereumHandlerKind } from "@subql/types-ethereum";
import * as dotenv from "dotenv";
import path from "path";
import { address } from "./src/constants";

dotenv.config({ path: path.resolve(__dirname, ".env.develop") });

const project: EthereumProject = {
  specVersion: "1.0.0",
  name: "sample",
  description: undefined,
  schema: { file: "./schema.graphql" },
  network: { chainId: process.env.CHAIN_ID!, endpoint: process.env.ENDPOINT?.split(",") },
  dataSources: [
    {
      kind: EthereumDatasourceKind.Runtime,
      startBlock: 100, // Or any of [1, 2].
      options: { abi: "erc20", address },
      assets: new Map([["erc20", { file: "./abis/erc20.json" }]]),
      mapping: {
        file: "./dist/index.js",
        handlers: [
          { kind: EthereumHandlerKind.Event, handler: "handleTransfer", filter: { topics: ["Transfer(address,address,uint)"] } },
        ],
      },
    }
  ],
};
export default project;
`;

export const SCRIPT_FILES = {
  "project.ts": SCRIPT,
  "src/constants.ts": `export const address = "${TOKEN}";`,
  ".env.develop": "CHAIN_ID=1\nENDPOINT=http://127.0.0.1:8545\n",
};

/** A project with a schema, an ABI and handlers, and whatever manifests `files` has. */
export function projectWith(files: Record<string, string>) {
  return writeFiles({
    "schema.graphql": "type Transfer @entity { id: ID! value: BigInt! }\n",
    "abis/erc20.json": JSON.stringify(ABI),
    "src/index.ts": "export async function handleTransfer(): Promise<void> {}\n",
    ...files,
  });
}

/** A variable as a manifest writes it. */
export const variable = (text: string) => `\${${text}}`;

/** Replaces text that must be there. */
export function edit(text: string, ...changes: [from: string | RegExp, to: string][]) {
  return changes.reduce((current, [from, to]) => {
    if (current.replace(from, "") === current) throw new Error(`No ${from} to replace`);
    return current.replace(from, () => to);
  }, text);
}

export async function loadChain(manifest: string, options: LoadOptions = {}, files: Record<string, string> = {}) {
  const project = await loadProject([projectWith({ "project.yaml": manifest, ...files })], { env: {}, ...options });
  return project.chains[0];
}

export const multiChain = (...members: string[]) =>
  `# The chains.\nspecVersion: 1.0.0\nprojects:\n${members.map((member) => `  - ${member}\n`).join("")}`;

export const onChain = (chainId: number) => edit(MANIFEST, ['chainId: "1"', `chainId: "${chainId}"`]);

/** Every file of a folder, by its path in there. */
export function contentsOf(folder: string) {
  return Object.fromEntries(filesUnder(folder).map((file) => [relative(folder, file), readFileSync(file, "utf8")]));
}
