import type { PGlite } from "@electric-sql/pglite";

/** A quarter of the default. The system's own cache of files holds the rest, and can give that memory back. */
const BUFFERS = ["-c", "shared_buffers=32MB"];

/** PGlite on this thread, kept in `folder`, or in memory without one. The caller closes it. */
export async function openPglite(folder?: string): Promise<PGlite> {
  const { PGlite, types } = await import("@electric-sql/pglite");
  const pglite = await PGlite.create(folder, {
    startParams: [...PGlite.defaultStartParams, ...BUFFERS],
    initDbStartParams: BUFFERS,
    parsers: { [types.INT8]: (text: string) => text },
  });
  await pglite.exec("set timezone = 'UTC'");
  return pglite;
}
