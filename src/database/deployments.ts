// Which handlers indexed which blocks. SubQuery's `deployments` key shows it, by the height at which each set began.

import { basename } from "node:path";
import type { ChainManifest } from "../project/manifest.js";
import { writeMetadata } from "./bookkeeping.js";
import { metadataTable } from "./names.js";
import type { Layout, Sql } from "./types.js";

interface Deployment {
  height: number;
  hash: string;
  /** The project's name, and from the first change on the hash too. */
  label: string;
}

export function deploymentName({ name, file }: ChainManifest): string {
  return name ?? basename(file ?? "");
}

/** Notes that the blocks from `height` on run with these handlers. True if they are not the ones last noted. */
export async function noteDeployment(
  sql: Sql,
  layout: Layout,
  chainId: string,
  { height, hash, name }: { height: number; hash: string; name: string },
): Promise<boolean> {
  const rows = await sql.query<{ key: string; value: unknown }>(
    `select key, value from ${metadataTable(layout, chainId)} where key in ('handlerHashes', 'startHeight')`,
  );
  const stored = Object.fromEntries(rows.map(({ key, value }) => [key, value]));
  // With no record, as in format 1, the handlers are taken to be the first.
  const known = (stored.handlerHashes ?? [{ height: stored.startHeight ?? height, hash, label: name }]) as Deployment[];
  const kept = known.filter((deployment) => deployment.height < height);
  if (kept.at(-1)?.hash !== hash) {
    kept.push({ height, hash, label: known.find((each) => each.hash === hash)?.label ?? `${name}@${hash}` });
  }
  await writeMetadata(sql, layout, chainId, {
    handlerHashes: kept,
    deployments: JSON.stringify(Object.fromEntries(kept.map((each) => [each.height, each.label]))),
  });
  return known.at(-1)?.hash !== hash;
}
