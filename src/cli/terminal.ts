// Standard output, with a footer that stays below whatever is printed.

let footer: string[] = [];

function draw(text: string, next: string[]): void {
  const erase = footer.length > 0 ? `\x1b[${footer.length}F\x1b[J` : "";
  footer = next;
  process.stdout.write(erase + text + footer.map((line) => `${line}\n`).join(""));
}

export function print(text: string): void {
  draw(text, footer);
}

/** Lines are cut to the terminal's size, since one that wraps or scrolls away could not be erased. */
export function setFooter(lines: string[]): void {
  const width = process.stdout.columns || 80;
  const height = process.stdout.rows || 24;
  draw(
    "",
    lines.slice(0, height - 1).map((line) => line.slice(0, width - 1)),
  );
}

/** Leaves the footer standing as ordinary output. */
export function keepFooter(): void {
  footer = [];
}
