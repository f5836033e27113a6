import type { PGlite } from "@electric-sql/pglite";

/** PGlite on this thread, kept in `folder`, or in memory without one. The caller closes it. */
export async function openPglite(folder?: string): Promise<PGlite> {
  const { PGlite, types } = await import("@electric-sql/pglite");
  const pglite = await PGlite.create(folder, { parsers: { [types.INT8]: (text: string) => text } });
  await pglite.exec("set timezone = 'UTC'");
  return pglite;
}
