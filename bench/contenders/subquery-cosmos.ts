// SubQuery's Cosmos node over RPC alone: no dictionary, and no KYVE archive.
import { subqueryNode } from "./subquery-node.js";

const TUNING = [
  "--batch-size=100",
  "--kyve-endpoint=false",
  '--dictionary-registry=data:application/json,{"cosmos":{}}',
];

export const subqueryCosmos = subqueryNode("subquery-cosmos", ["cosmos"], "subql-node-cosmos", TUNING);
