// The cheapest way on for a project that no longer fits its schema, as a command to paste.

import { shellWord } from "../../common/shell.js";
import { firstHeight, type ReindexReason } from "../../project/manifest.js";
import type { Field, Model, ScalarType } from "../../project/model.js";
import { shownPath } from "../../project/text-file.js";
import { missingHistory } from "../rewind.js";
import type { Sql } from "../types.js";
import { fieldLabel, planCarriage } from "./carry.js";
import { describeSchema } from "./ownership.js";
import type { SchemaRequest } from "./request.js";
import type { StoredProject } from "./stored.js";

interface Refusal {
  reason: ReindexReason;
  chainId: string;
  fitsUpTo?: number;
}

const EMPTY_VALUES: Record<ScalarType, string> = {
  String: "",
  Int: "0",
  BigInt: "0",
  BigDecimal: "0",
  Float: "0",
  Boolean: "false",
  Date: "1970-01-01T00:00:00Z",
  Bytes: "0x",
};

export async function wayForward(
  sql: Sql,
  stored: StoredProject,
  request: SchemaRequest,
  refusals: Refusal[],
): Promise<string> {
  const { schema, model, chains } = request;
  // One chain's manifest, or else the folder, which stands for all of them.
  const project = shownPath(chains.length === 1 ? chains[0].manifest.file : chains[0].manifest.root) || ".";
  const command = (name: string, ...flags: string[]): string =>
    ["\n  chainloom", name, ...["-f", project, ...flags].map(shellWord)].join(" ");
  const next = await freeName(sql, schema);
  const wipe = command("reindex", `--db-schema=${schema}`, "--wipe");
  const { obstacles, unfilled } = planCarriage(stored.layout.model, model);
  if (obstacles.length > 0 || !(await keepsSomeBlocks(sql, stored, refusals))) {
    const node = command("node", `--db-schema=${next}`, ...(request.multiChain ? ["--multi-chain"] : []));
    return `No indexed block can be kept. Index anew beside it:${node}\nOr empty it, and start again:${wipe}`;
  }
  const defaults = unfilled.map(
    ({ entity, field }) => `--default=${fieldLabel(entity, field)}=${emptyValue(model, field)}`,
  );
  const kept = refusals.flatMap(({ chainId, fitsUpTo }) =>
    fitsUpTo === undefined ? [] : `block ${fitsUpTo} of chain ${chainId}`,
  );
  return (
    `This copies what is indexed${kept.length > 0 ? `, up to ${kept.join(" and ")},` : ""} into a schema that fits` +
    `${defaults.length > 0 ? " (choose the defaults that stored rows get)" : ""}:` +
    command("fork", `--db-schema=${schema}`, `--into=${next}`, ...defaults) +
    `\nThen start with ${shellWord(`--db-schema=${next}`)}. To index every block again instead:${wipe}`
  );
}

async function keepsSomeBlocks(sql: Sql, { layout, chains }: StoredProject, refusals: Refusal[]): Promise<boolean> {
  for (const { reason, chainId, fitsUpTo } of refusals) {
    if (reason === "migration") return false;
    if (fitsUpTo === undefined) continue;
    // The block's time is not known here, so the fork itself checks it against the retention.
    const checkpoint = { height: fitsUpTo, time: Number.POSITIVE_INFINITY };
    if (layout.history === "off" || (await missingHistory(sql, layout, new Map([[chainId, checkpoint]])))) return false;
    if (chains.length === 1 && fitsUpTo < firstHeight({ dataSources: chains[0].config.sources })) return false;
  }
  return true;
}

/** After `v1` comes `v2`, and after `app`, `app_2`. */
async function freeName(sql: Sql, schema: string): Promise<string> {
  const [, stem = `${schema.slice(0, 56)}_`, number = "1"] = /^(.*?)(\d{1,6})$/s.exec(schema) ?? [];
  let next = Number(number) + 1;
  while (await describeSchema(sql, stem + next)) next++;
  return stem + next;
}

function emptyValue({ enums }: Model, { type, list }: Field): string {
  if (list) return "[]";
  if (type.kind === "scalar") return EMPTY_VALUES[type.name];
  return type.kind === "json" ? "{}" : (enums.find(({ name }) => name === type.name)?.values[0] ?? "");
}
