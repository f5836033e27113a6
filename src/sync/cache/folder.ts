// The cache on disk: `chain-<id>-<genesis>/run-<random>/<kind>.<from>.<to>.<tag>`, with `@<host_port>` added for each
// endpoint that gave the file's data. A file is written once, whole and with a checksum, so processes share the folder
// without locks. Whatever else is in the folder is left alone.

import { createHash, randomBytes } from "node:crypto";
import { readdir, readFile, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { codeOf } from "../../common/errors.js";

export interface FileName {
  kind: string;
  from: number;
  to: number;
  tag: string;
  /** As `hostLabel` gives them. */
  hosts: string[];
}

export interface ChainFolder {
  path: string;
  chainId: string;
}

export interface StoredFile {
  path: string;
  /** Absent for a run's anchor, and for a write that was cut short. */
  name: FileName | undefined;
  bytes: number;
  usedAt: number;
}

export const ANCHOR_FILE = "anchor";
/** Seeds the checksum, so that a file of another format reads as damaged. */
const FORMAT = 4;
const MAX_HOST_LENGTH = 60;
const DISK_BLOCK = 4096;
/** A run with nothing but its anchor may be about to write its first file. */
const EMPTY_RUN_GRACE_MS = 60_000;

export function randomTag(): string {
  return randomBytes(6).toString("hex");
}

export function chainFolderName(chainId: string, genesisHash: string): string {
  return `chain-${chainId.replace(/\W/g, "_")}-${genesisHash.replace(/[^0-9a-f]/g, "").slice(-16) || "0"}`;
}

/** An endpoint's name holds no key. Its scheme, and the number that tells two on one host apart, are left out. */
export function hostLabel(endpointName: string): string {
  return endpointName
    .replace(/^\w+:\/\/| #\d+$/g, "")
    .replace(/[^\w.-]/g, "_")
    .slice(-MAX_HOST_LENGTH);
}

/** A kind of part as it stands in a file's name, which may have only letters and digits. */
export function fileKind(kind: string): string {
  return /^[a-z]{1,32}$/.test(kind) ? kind : `part${createHash("sha256").update(kind).digest("hex").slice(0, 24)}`;
}

export function formatFileName({ kind, from, to, tag, hosts }: FileName): string {
  return [[kind, from, to, tag].join("."), ...hosts].join("@");
}

export function parseFileName(text: string): FileName | undefined {
  const [name, ...hosts] = text.split("@");
  const match = /^([a-z\d]+)\.(\d+)\.(\d+)\.([0-9a-f]+)$/.exec(name);
  return match ? { kind: match[1], from: Number(match[2]), to: Number(match[3]), tag: match[4], hosts } : undefined;
}

export function diskSize(bytes: number): number {
  return Math.ceil(bytes / DISK_BLOCK) * DISK_BLOCK;
}

/** The name is part of the sum, since it says what the file holds. */
function checksum(name: string, content: Buffer): number {
  return crc32(content, crc32(name, FORMAT));
}

export async function writeChecked(folder: string, name: string, content: Buffer): Promise<void> {
  const sum = Buffer.alloc(4);
  sum.writeUInt32LE(checksum(name, content));
  const draft = join(folder, `${randomTag()}.tmp`);
  try {
    await writeFile(draft, [sum, content]);
    await rename(draft, join(folder, name));
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw error;
  }
}

/** Undefined if the file is gone, unreadable or damaged. A damaged one is removed. */
export async function readChecked(folder: string, name: string): Promise<Buffer | undefined> {
  const file = await readFile(join(folder, name)).catch(() => undefined);
  if (!file) return undefined;
  if (file.length > 4 && file.readUInt32LE() === checksum(name, file.subarray(4))) return file.subarray(4);
  await rm(join(folder, name), { force: true }).catch(() => {});
  return undefined;
}

/** Another process may remove a folder at any time. */
export async function listNames(folder: string): Promise<string[]> {
  try {
    return await readdir(folder);
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    throw error;
  }
}

export async function listChains(root: string): Promise<ChainFolder[]> {
  return (await listNames(root)).flatMap((name) => {
    const match = /^chain-(\w+)-[0-9a-f]+$/.exec(name);
    return match ? { path: join(root, name), chainId: match[1] } : [];
  });
}

export async function listRuns(chainFolder: string): Promise<string[]> {
  const names = (await listNames(chainFolder)).filter((name) => /^run-[0-9a-f]+$/.test(name));
  return names.map((name) => join(chainFolder, name));
}

export async function listFiles(chainFolder: string): Promise<StoredFile[]> {
  const files: StoredFile[] = [];
  for (const run of await listRuns(chainFolder)) {
    const add = async (name: string): Promise<void> => {
      const path = join(run, name);
      const facts = await stat(path).catch(() => undefined);
      if (facts) files.push({ path, name: parseFileName(name), bytes: diskSize(facts.size), usedAt: facts.mtimeMs });
    };
    await Promise.all((await listNames(run)).map(add));
  }
  return files;
}

export async function removeRun(run: string): Promise<void> {
  await rm(run, { recursive: true, force: true, maxRetries: 3 });
  // Fails while the chain has other runs.
  await rmdir(dirname(run)).catch(() => {});
}

/** Removes the files that were used longest ago until the rest fit. */
export async function trimFolder(root: string, maxBytes: number): Promise<void> {
  const chains = await listChains(root);
  const files = (await Promise.all(chains.map((chain) => listFiles(chain.path)))).flat();
  let excess = files.reduce((sum, file) => sum + file.bytes, 0) - maxBytes;
  const isAnchor = (file: StoredFile): boolean => file.path.endsWith(ANCHOR_FILE);
  const inUse = new Set<string>();
  for (const file of files.filter((each) => !isAnchor(each)).sort((a, b) => a.usedAt - b.usedAt)) {
    if (excess > 0) await rm(file.path, { force: true });
    else inUse.add(dirname(file.path));
    excess -= file.bytes;
  }
  for (const { path, usedAt } of files.filter(isAnchor)) {
    if (!inUse.has(dirname(path)) && Date.now() - usedAt > EMPTY_RUN_GRACE_MS) await removeRun(dirname(path));
  }
}
