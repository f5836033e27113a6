import { inSchema } from "../../names.js";
import type { FormatStep } from "./step.js";

/** For `first-chain.ts`: from the first chain's block `height` on, the chain with that `ordinal` counts up to `stamp`. */
export const chainPositions: FormatStep = {
  tables: ["_chain_positions"],
  ddl: (layout) => `
    create table ${inSchema(layout, "_chain_positions")} (
      ordinal integer, height bigint, stamp bigint not null, primary key (ordinal, height));
    create index on ${inSchema(layout, "_chain_positions")} (stamp)`,
};
