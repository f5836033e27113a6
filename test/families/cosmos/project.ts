// The files of a small Cosmos project, whose handlers the tests choose.

export const SEND = "/cosmos.bank.v1beta1.MsgSend";
export const EXECUTE = "/cosmwasm.wasm.v1.MsgExecuteContract";
export const SWAP = "/dex.v1.MsgSwap";

const TX_PROTO = `\ufeffsyntax = "proto3";\r
package dex.v1;\r
import "dex/v1/route.proto";
import "cosmos/base/v1beta1/coin.proto";
import "google/protobuf/timestamp.proto";
// Swaps along a route.
message MsgSwap {
  enum Side { SIDE_BUY = 0; SIDE_SELL = 1; }
  string sender = 1;
  Route first_route = 2 [(gogoproto.nullable) = false];
  Side side = 3;
  map<string, uint32> limits = 4;
  google.protobuf.Timestamp until = 5;
  google.protobuf.Any inner = 6;
}
message MsgPay { repeated cosmos.base.v1beta1.Coin coins = 1; }`;

export const handler = (kind: string, name: string, filter?: object) => ({
  kind: `cosmos/${kind}Handler`,
  handler: name,
  filter,
});
export const source = (handlers: object[], more = {}) => ({
  kind: "cosmos/Runtime",
  mapping: { file: "./dist/index.js", handlers },
  ...more,
});

export function projectFiles(
  code: string,
  { network = {}, ...manifest }: { network?: object; [key: string]: unknown },
) {
  const chaintypes = {
    dex: { file: "./proto/dex/v1/tx.proto", messages: ["MsgSwap", "MsgPay"] },
    routes: { file: "./proto/dex/v1/route.proto", messages: "Route" },
  };
  return {
    "project.yaml": JSON.stringify({
      specVersion: "1.0.0",
      schema: { file: "./schema.graphql" },
      network: { chainId: "zone-1", chaintypes, ...network },
      ...manifest,
    }),
    "schema.graphql": "type Note @entity { id: ID! text: String }",
    "proto/dex/v1/tx.proto": TX_PROTO,
    "proto/dex/v1/route.proto": 'syntax = "proto3"; package dex.v1; message Route { uint64 pool_id = 1; }',
    "src/index.ts": code,
  };
}
