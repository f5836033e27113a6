// Files and folders as IPFS blocks, laid out as `ipfs add` does by default, so that both give the same CID.

import { createHash } from "node:crypto";
import * as dagPb from "@ipld/dag-pb";
import { UnixFS } from "ipfs-unixfs";
import { CID } from "multiformats/cid";
import { create as createDigest } from "multiformats/hashes/digest";

const CHUNK_BYTES = 262_144;
const LINKS_PER_NODE = 174;
export const SHA_256 = 0x12;

export interface Block {
  cid: CID;
  bytes: Uint8Array;
}

export interface Stored {
  cid: CID;
  /** Of the content, and of all the blocks that hold it. */
  size: number;
  treeSize: number;
}

export function sha256(bytes: Uint8Array): Buffer {
  return createHash("sha256").update(bytes).digest();
}

export class BlockSet {
  readonly blocks = new Map<string, Block>();

  addFile(content: Uint8Array): Stored {
    let level = inGroups(Math.max(content.length, 1), CHUNK_BYTES, (from, to) => {
      const data = content.subarray(from, to);
      return this.add(new UnixFS({ type: "file", data }), [], data.length);
    });
    while (level.length > 1) {
      const below = level;
      level = inGroups(below.length, LINKS_PER_NODE, (from, to) => {
        const parts = below.slice(from, to);
        const node = new UnixFS({ type: "file", blockSizes: parts.map(({ size }) => BigInt(size)) });
        return this.add(
          node,
          parts.map((part) => ["", part]),
          Number(node.fileSize()),
        );
      });
    }
    return level[0];
  }

  addFolder(files: Map<string, Stored>): Stored {
    return this.add(new UnixFS({ type: "directory" }), [...files], 0);
  }

  private add(node: UnixFS, links: [name: string, target: Stored][], size: number): Stored {
    const Links = links.map(([Name, { cid, treeSize }]) => ({ Name, Hash: cid, Tsize: treeSize }));
    const bytes = dagPb.encode(dagPb.prepare({ Data: node.marshal(), Links }));
    const cid = CID.createV0(createDigest(SHA_256, sha256(bytes)));
    this.blocks.set(String(cid), { cid, bytes });
    return { cid, size, treeSize: Links.reduce((sum, { Tsize }) => sum + Tsize, bytes.length) };
  }
}

function inGroups<Group>(count: number, size: number, make: (from: number, to: number) => Group): Group[] {
  return Array.from({ length: Math.ceil(count / size) }, (_, at) => make(at * size, (at + 1) * size));
}
