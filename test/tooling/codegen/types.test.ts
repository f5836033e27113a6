// The generated types are checked by the compiler: `build` fails if one of the handlers' claims is false.
import { providers } from "ethers";
import { encodeAbiParameters, parseAbi } from "viem";
import { expect, test } from "vitest";
import { createProject, manifest } from "./project.js";

const order = {
  name: "orders",
  type: "tuple[]",
  internalType: "struct Market.Order[]",
  components: [
    { name: "maker", type: "address" },
    { name: "kind", type: "uint8", internalType: "enum Kind" },
    { name: "amounts", type: "uint256[2]" },
  ],
};
const market = [
  ...parseAbi([
    "event Swap(address indexed sender, int256 amount, uint48 time, uint56 nonce, string indexed tag, bytes data)",
    "event Swap(uint256[] amounts)",
    "event Unnamed(address, uint8 named)",
    "event paused()",
    "function slot0() view returns (uint160 price, int24 tick)",
    "function owner() view returns (address)",
    "function owner() view returns (address)",
    "function Owner() view returns (bool)",
    "function mint(address to) payable returns (uint256)",
    "function mint(address to, uint256[] ids)",
    "function connect(bool on)",
  ]),
  { type: "event", name: "Filled", anonymous: false, inputs: [order] },
  {
    type: "function",
    name: "fill",
    stateMutability: "nonpayable",
    inputs: [order, { name: "class", type: "bool" }],
    outputs: [],
  },
];

const strictest = JSON.stringify({
  compilerOptions: {
    strict: true,
    noUnusedLocals: true,
    exactOptionalPropertyTypes: true,
    noUncheckedIndexedAccess: true,
  },
});
const same = `
  type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
  type Claim<_ extends true> = never;
  type Hex = \`0x\${string}\`;
`;

test("handler arguments and contracts are typed from the ABI", async () => {
  const project = createProject(
    {
      "project.yaml": manifest({ assets: ["abis/Market.json"] }),
      "abis/Market.json": JSON.stringify(market),
      "tsconfig.json": strictest,
      "src/index.ts": `
        import type { EthereumLog } from "@subql/types-ethereum";
        import type { BigNumber } from "ethers";
        import type * as Of from "./types/abi-interfaces/Market";
        import { Market__abi, Market__factory } from "./types/contracts";
        import type { FilledEvent, Market, Swap_uint256_array_Event } from "./types/contracts/Market";
        ${same}
        type Swap = Of.Swap_address_int256_uint48_uint56_string_bytes_Log;
        type Args = NonNullable<Swap["args"]>;
        export type Claims = [
          Claim<Same<Swap["params"], { sender: Hex; amount: bigint; time: number; nonce: bigint; tag: Hex; data: Hex }>>,
          Claim<Same<[Args["amount"], Args[1], Args["time"], Args["sender"]], [BigNumber, BigNumber, number, string]>>,
          Claim<Swap extends EthereumLog ? true : false>,
          Claim<Same<Swap_uint256_array_Event["args"]["amounts"], BigNumber[]>>,
          Claim<Same<Of.LightSwap_uint256_arr_Log["params"], { amounts: bigint[] }>>,
          Claim<Same<Of.UnnamedLog["params"], [Hex, number] & { named: number }>>,
          Claim<Same<Of.PausedLog["params"], undefined>>,
          Claim<Same<Of.FilledLog["params"]["orders"], { maker: Hex; kind: number; amounts: [bigint, bigint] }[]>>,
          Claim<Same<FilledEvent["args"]["orders"], Market.OrderStructOutput[]>>,
          Claim<Same<Of.Mint_address_uint256_arr_Transaction["params"], [Hex, bigint[]]>>,
          Claim<Same<NonNullable<Of.FillTransaction["args"]>[0], Market.OrderStruct[]>>,
        ];
        export async function handle(): Promise<[BigNumber, number, string, BigNumber, Hex]> {
          const market = Market__factory.connect("0x01", api);
          const { price, 1: tick } = await market.slot0();
          const [owner] = await market.functions.owner();
          const read = await client.readContract({ address: "0x01", abi: Market__abi, functionName: "owner" });
          return [price, tick, owner, await market.callStatic["mint(address)"](owner), read];
        }`,
    },
    { typescript: true },
  );
  await project.pass("codegen");
  const built = await project.run("build");
  expect(built.output).toMatch(/Types checked/);

  project.write({
    "src/index.ts": project.read("src/index.ts").replace('functionName: "owner"', 'functionName: "slot0"'),
  });
  expect((await project.run("build")).output).toMatch(/src\/index\.ts.*error TS2322/);
});

test("entities may have the names of built-in types", async () => {
  const names = ["Promise", "Record", "Index", "Entity", "lower"];
  const project = createProject(
    {
      "schema.graphql": `enum Size { new } type Fee @jsonField { at: Date size: Size } ${names
        .map((name) => `type ${name} @entity { id: ID! at: Date! new: [Fee!] size: Size }`)
        .join("\n")}`,
      "tsconfig.json": strictest,
      "src/index.ts": `
        import * as types from "./types";
        import type { LowerProps } from "./types/models/Lower";
        ${same}
        export type Claims = [Hex, Claim<Same<LowerProps["new"], types.Fee[] | undefined>>];
        export const handle = (): Promise<void> => types.Promise.create({ id: chainId, at: new Date(), size: types.Size.new }).save();`,
    },
    { typescript: true },
  );
  await project.pass("codegen");
  expect((await project.run("build")).output).toMatch(/Types checked/);
});

test("a factory's contract calls the address and the provider that it was last given", async () => {
  const project = createProject({ "src/index.ts": 'export * from "./types/contracts";' });
  await project.pass("codegen", "build");
  const { Erc20__factory } = project.load();
  const answering = (base: bigint) =>
    new providers.Web3Provider(async (method, params) =>
      method === "eth_call" ? encodeAbiParameters([{ type: "uint256" }], [base + BigInt(params?.[0].to)]) : "0x1",
    );
  const [one, two] = [1, 2].map((last) => `0x${String(last).padStart(40, "0")}`);
  const [first, second] = [answering(10n), answering(20n)];
  const balances = [];
  for (const [address, provider] of [
    [one, first],
    [two, first],
    [one, first],
    [one, second],
  ]) {
    balances.push((await Erc20__factory.connect(address, provider).balanceOf(one)).toNumber());
  }
  expect(balances).toEqual([11, 12, 11, 21]);
});
