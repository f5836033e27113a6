import { expect, test } from "vitest";
import { chainConfig } from "../../../../src/database/setup/chain-config.js";
import { loadChain } from "../../../project/support.js";

const MANIFEST = `specVersion: 1.0.0
schema: { file: ./schema.graphql }
network: { chainId: "1", endpoint: "http://127.0.0.1:8545", bypassBlocks: [5, "7-9"] }
dataSources:
  - kind: ethereum/Runtime
    startBlock: 100
    endBlock: 200
    options: { abi: erc20, address: "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48" }
    assets: { erc20: { file: ./abis/erc20.json } }
    mapping:
      file: ./dist/index.js
      handlers:
        - { kind: ethereum/LogHandler, handler: a, filter: { topics: ["Transfer(address,address,uint256)", null, "!null"] } }
        - { kind: ethereum/TransactionHandler, handler: b }
        - kind: ethereum/TransactionHandler
          handler: c
          filter: { function: "fill(uint8,(address,uint256)[])", type: "0x2", to: null, from: "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48" }
        - { kind: ethereum/BlockHandler, handler: d, filter: { timestamp: "*/5 * * * *", modulo: 4 } }
templates:
  - name: Pool
    kind: ethereum/Runtime
    options: { abi: erc20 }
    assets: { erc20: { file: ./abis/erc20.json } }
    mapping: { file: ./dist/index.js, handlers: [{ kind: ethereum/LogHandler, handler: e }] }
`;

/** What commit 53877bb stored for it. Any other text makes existing databases ask for a reindex. */
const RELEASED = {
  sources: [
    {
      startBlock: 100,
      address: "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48",
      endBlock: 200,
      handlers: [
        'a (log {"topics":["0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef",null,"!null"]})',
        "b (transaction {})",
        'c (transaction {"filter":{"from":"0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48","to":null,"type":"0x2","inputPrefix":"0xecb28800"}})',
        'd (block {"modulo":4,"cron":"*/5 * * * *"})',
      ],
      decoding: [
        "a gets Transfer(address indexed from, address indexed to, uint256 value)",
        "b gets fill(uint8 side, (address token, uint256 amount)[] orders)",
        "c gets fill(uint8 side, (address token, uint256 amount)[] orders)",
      ],
    },
  ],
  templates: [
    {
      name: "Pool",
      handlers: ['e (log {"topics":[]})'],
      decoding: ["e gets Transfer(address indexed from, address indexed to, uint256 value)"],
    },
  ],
  bypassBlocks: [
    [5, 5],
    [7, 9],
  ],
};

test("a manifest's sources are stored as the first release stored them, byte for byte", async () => {
  const { sources, templates, bypassBlocks } = await chainConfig(await loadChain(MANIFEST));
  expect(JSON.stringify({ sources, templates, bypassBlocks })).toBe(JSON.stringify(RELEASED));
});
