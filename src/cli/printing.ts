import type { EditOutcome } from "../tooling/editing/changes.js";

export function printWarnings(warnings: string[]): void {
  for (const warning of warnings) process.stderr.write(`${warning.trimEnd()}\n`);
}

export async function printOutcome({ changed, notes }: EditOutcome, ifUnchanged: string): Promise<void> {
  const { shownPath } = await import("../project/text-file.js");
  const lines = changed.length > 0 ? changed.map((file) => `Wrote ${shownPath(file)}`) : [ifUnchanged];
  process.stdout.write([...lines, ...notes].map((line) => `${line}\n`).join(""));
}
