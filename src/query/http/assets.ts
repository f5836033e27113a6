// Makes a page of the files in assets/. It is one document, so a proxy and a key need to allow nothing else.

import { readFile } from "node:fs/promises";

export async function readAsset(path: string): Promise<string> {
  // A browser hashes the text after it has turned CRLF into LF.
  return (await readFile(new URL(`../../../assets/${path}`, import.meta.url), "utf8")).replaceAll("\r\n", "\n");
}

/** One text of several, each after those that it imports. As one module they share a scope, and need no imports. */
export async function joinAssets(...paths: string[]): Promise<string> {
  return (await Promise.all(paths.map(readAsset))).join("\n").replace(/^import [^;]+;$/gm, "");
}

export function withHead(frame: string, head: string): string {
  return frame.replace("</head>", () => `${head}</head>`);
}
