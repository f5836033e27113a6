// A chain with a little of everything in each block, and projects that index it.
import { crypto } from "../../../src/families/substrate/polkadot.js";
import { word } from "../../support/chain.js";

export const CHAIN_ID = word(1);
export const [ALICE, BOB] = [1, 2].map((fill) => crypto.encodeAddress(new Uint8Array(32).fill(fill), 2));

const transfer = (amount) => ({ module: "balances", method: "Transfer", data: [ALICE, BOB, amount] });
const payment = (amount) => ({ module: "balances", method: "transferKeepAlive", args: [BOB, amount], signer: ALICE });

/** Four transfers in each block: before the calls, in the second and the third extrinsic, and after the calls. */
export const contents = {
  block: (height) => ({
    initialization: [transfer(height * 10)],
    calls: [
      { ...payment(height), events: [transfer(height * 10 + 1)] },
      { module: "system", method: "remark", args: ["0x01"], signer: BOB, events: [transfer(height * 10 + 2)] },
      { ...payment(0), success: false },
    ],
    finalization: [transfer(height * 10 + 3)],
  }),
  storage: (height) => [
    { module: "system", method: "account", args: [BOB], value: { nonce: 7, data: { free: height } } },
    { module: "staking", method: "erasValidatorPrefs", args: [3, BOB], value: { commission: height } },
  ],
};

export const SCHEMA = "type Note @entity { id: ID!  text: String! }";

/** Gives handlers `note`, which stores its values in the order of the calls. */
export const bundleOf = (code) => `
let count = 0;
function note(...values) {
  const id = String(++count).padStart(5, "0");
  return store.set("Note", id, { id, text: values.join(" ") });
}
${code}`;

export const handler = (kind, name, filter?) => ({ kind: `substrate/${kind}Handler`, handler: name, filter });
export const TRANSFERS = { module: "balances", method: "Transfer" };

export function source(handlers, more = {}) {
  return { kind: "substrate/Runtime", mapping: { file: "./dist/index.js", handlers }, ...more };
}

export function manifestOf(
  endpoint,
  dataSources,
  { network = {}, ...more }: { network?: object; [key: string]: unknown } = {},
) {
  const common = { specVersion: "1.0.0", name: "notes", schema: { file: "./schema.graphql" } };
  return JSON.stringify({ ...common, network: { chainId: CHAIN_ID, endpoint, ...network }, dataSources, ...more });
}
