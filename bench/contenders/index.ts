import { chainloom } from "./chainloom.js";
import { envio } from "./envio.js";
import { ponder } from "./ponder.js";
import { squid } from "./squid.js";
import { subquery } from "./subquery.js";
import { subqueryCosmos } from "./subquery-cosmos.js";

export const CONTENDERS = { chainloom, envio, ponder, squid, subquery, "subquery-cosmos": subqueryCosmos };
export type ContenderName = keyof typeof CONTENDERS;
