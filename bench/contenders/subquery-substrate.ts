// SubQuery's Substrate node over RPC alone. Skipping transactions would leave its handlers without the block's time.
import { subqueryNode } from "./subquery-node.js";

export const subquerySubstrate = subqueryNode("subquery-substrate", ["substrate", "substrate-state"], "subql-node", [
  "--batch-size=30",
  "--store-flush-interval=1",
  '--dictionary-registry=data:application/json,{"polkadot":{},"substrate":{}}',
]);
