// Reads files and folders by CID. Nothing is trusted: each block is checked against its hash, wherever it came from.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CarBufferReader } from "@ipld/car/buffer-reader";
import * as dagPb from "@ipld/dag-pb";
import { UnixFS } from "ipfs-unixfs";
import type { CID } from "multiformats/cid";
import { sha256 } from "multiformats/hashes/sha2";
import { ChainloomError, messageOf } from "../../common/errors.js";
import { callKubo } from "./kubo.js";

const RAW = 0x55;
const MAX_BLOCK_BYTES = 4 * 2 ** 20;
/** For a whole deployment, and counted at each use, since a few blocks that link to one another can stand for terabytes. */
const MAX_MEGABYTES = 256;
const MAX_BLOCKS = 10_000;

export function badDeployment(problem: string): ChainloomError {
  return new ChainloomError("bad-deployment", problem);
}

export class IpfsReader {
  readonly #source: string | undefined;
  readonly #cache: string;
  #bytes = 0;
  #blocks = 0;
  #car?: CarBufferReader;

  /** `source` is the URL of a node's API, or a CAR file. Blocks are kept in `cache`, so a restart needs neither. */
  constructor(source: string | undefined, cache: string) {
    this.#source = source;
    this.#cache = cache;
  }

  /** Undefined for a file. */
  async list(cid: CID): Promise<Map<string, CID> | undefined> {
    const { type, links } = await this.#node(cid);
    return type === "directory" ? new Map(links.map(({ Name = "", Hash }) => [Name, Hash])) : undefined;
  }

  async read(file: CID): Promise<Buffer> {
    const parts: Uint8Array[] = [];
    const waiting = [file];
    for (let cid = waiting.pop(); cid; cid = waiting.pop()) {
      const { type, data, links } = await this.#node(cid);
      if (type !== "file" && type !== "raw") throw badDeployment(`${file} is not a file. Publish the project again.`);
      if (data) parts.push(data);
      for (const link of links.toReversed()) waiting.push(link.Hash);
    }
    return Buffer.concat(parts);
  }

  async #node(cid: CID): Promise<{ type: string; data?: Uint8Array; links: dagPb.PBLink[] }> {
    const block = await this.#block(cid);
    this.#bytes += block.length;
    if (++this.#blocks > MAX_BLOCKS || this.#bytes > MAX_MEGABYTES * 2 ** 20) {
      throw badDeployment(
        `The deployment is over the limit of ${MAX_MEGABYTES} MB or ${MAX_BLOCKS} blocks. Check the CID.`,
      );
    }
    if (cid.code === RAW) return { type: "raw", data: block, links: [] };
    try {
      const { Data = new Uint8Array(), Links } = dagPb.decode(block);
      const { type, data } = UnixFS.unmarshal(Data);
      return { type, data, links: Links };
    } catch {
      throw badDeployment(`${cid} is neither a file nor a folder. Check the CID.`);
    }
  }

  async #block(cid: CID): Promise<Uint8Array> {
    if (cid.multihash.code !== sha256.code)
      throw badDeployment(`${cid} is not a SHA-256 CID. Publish with IPFS's default hash.`);
    const matches = (bytes: Uint8Array): boolean =>
      createHash("sha256").update(bytes).digest().equals(cid.multihash.digest);
    const file = join(this.#cache, String(cid.toV1()));
    const cached = existsSync(file) ? readFileSync(file) : undefined;
    if (cached && matches(cached)) return cached;
    const bytes = await this.#download(cid);
    if (!matches(bytes))
      throw badDeployment(
        `The content given for ${cid} does not match that CID, and was not used. Try another --ipfs.`,
      );
    mkdirSync(this.#cache, { recursive: true });
    writeFileSync(file, bytes);
    return bytes;
  }

  async #download(cid: CID): Promise<Uint8Array> {
    const source = this.#source;
    if (!source)
      throw new ChainloomError(
        "bad-setting",
        "Say where to get the deployment: --ipfs <URL of an IPFS node's API, or a CAR file>.",
      );
    if (source.includes("://") || !/\.car$/i.test(source)) {
      return callKubo(source, { command: "block/get", parameters: { arg: String(cid) }, maxBytes: MAX_BLOCK_BYTES });
    }
    try {
      this.#car ??= CarBufferReader.fromBytes(readFileSync(source));
    } catch (error) {
      throw badDeployment(`${source} cannot be read as a CAR file: ${messageOf(error)}. Check the path.`);
    }
    const block = this.#car.get(cid);
    if (block) return block.bytes;
    throw badDeployment(`${source} does not hold ${cid}. Check the CID against the one that publish printed.`);
  }
}
