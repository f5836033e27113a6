import { join } from "node:path";
import { ChainloomError, messageOf } from "../common/errors.js";
import { resolveName } from "../database/promotions.js";
import { type ExportRequest, exportEntities } from "../query/export/export.js";
import { encodeDate } from "../query/sql/operands.js";
import type { ProjectFlags } from "./node-flags.js";
import { findSubject, inDatabase } from "./run-maintenance.js";
import { untilStopped } from "./signals.js";
import { print } from "./terminal.js";

export interface ExportFlags extends ProjectFlags {
  out: string;
  format: ExportRequest["format"];
  entity?: string[];
  blockHeight?: number;
  timestamp?: string;
  overwrite?: boolean;
}

function readTime(text: string): number {
  try {
    const at = new Date(/^\s*\d+\s*$/.test(text) ? Number(text) : `${encodeDate(text)}Z`).getTime();
    if (at >= 0) return at;
    throw new Error(`${text} is out of range.`);
  } catch (error) {
    throw new ChainloomError("bad-setting", `--timestamp: ${messageOf(error)} Give a date, or Unix milliseconds.`);
  }
}

function pointOf({ blockHeight, timestamp }: ExportFlags): ExportRequest["point"] {
  if (timestamp !== undefined) return { by: "time", at: readTime(timestamp) };
  return blockHeight === undefined ? undefined : { by: "height", at: blockHeight };
}

export async function runExport(flags: ExportFlags): Promise<void> {
  const { out, format, entity = [], overwrite = false } = flags;
  const point = pointOf(flags);
  const subject = await findSubject(flags, false);
  const entities = entity.flatMap((names) => names.split(",")).map((name) => name.trim());
  const request = { schema: subject.schema, folder: out || "export", overwrite, format, entities, point };
  await untilStopped(async (stop) => {
    const stopped = new AbortController();
    stop.addEventListener("abort", () => {
      process.exitCode = 1;
      stopped.abort(new ChainloomError("cancelled", "The export was stopped, and nothing was written."));
    });
    const { files, chains } = await inDatabase(flags, subject, async (connection) =>
      exportEntities(connection, {
        ...request,
        schema: await resolveName(connection, subject.schema),
        signal: stopped.signal,
      }),
    );
    const heights = chains.map(({ chainId, height }) => `block ${height} of chain ${chainId}`).join(", ");
    const asOf = point && (point.by === "time" ? new Date(point.at).toISOString() : `block ${point.at}`);
    const lines = files.map(({ name, rows }) => `  ${join(request.folder, name)} (rows: ${rows})\n`);
    print(`Wrote "${subject.schema}" as of ${asOf ?? heights}:\n${lines.join("")}`);
  });
}
