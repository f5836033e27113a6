import { messageOf } from "../../common/errors.js";
import type { BlockHandler } from "../manifest.js";
import { type Manifest, type Path, refuseAt } from "../reading/data.js";

/** Takes the values of `blockFilterKeys` in the filter at `path`. */
export async function readBlockFilter(
  { modulo, timestamp }: { modulo?: number; timestamp?: string },
  manifest: Manifest,
  path: Path,
): Promise<Pick<BlockHandler, "kind" | "modulo" | "cron">> {
  if (timestamp) await checkCron(timestamp, manifest, [...path, "timestamp"]);
  return { kind: "block", ...(modulo && { modulo }), ...(timestamp && { cron: timestamp }) };
}

export async function checkCron(expression: string, manifest: Manifest, path: Path): Promise<void> {
  const { Cron, CronPattern } = await import("croner");
  try {
    new CronPattern(expression);
    if (!new Cron(expression, { timezone: "UTC" }).nextRun()) throw new Error("that time never comes");
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    refuseAt(manifest, path, `This is not a cron expression: ${cause}. Write five fields, such as "*/5 * * * *".`);
  }
}
