import { chainloom } from "./chainloom.js";
import { envio } from "./envio.js";
import { ponder } from "./ponder.js";
import { squid, squidSubstrate } from "./squid.js";
import { subquery } from "./subquery.js";
import { subqueryCosmos } from "./subquery-cosmos.js";
import { subquerySubstrate } from "./subquery-substrate.js";

export const CONTENDERS = {
  chainloom,
  envio,
  ponder,
  squid,
  subquery,
  "squid-substrate": squidSubstrate,
  "subquery-substrate": subquerySubstrate,
  "subquery-cosmos": subqueryCosmos,
};
export type ContenderName = keyof typeof CONTENDERS;
