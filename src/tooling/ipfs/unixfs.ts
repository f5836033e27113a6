// Files and folders as IPFS blocks, laid out as `ipfs add` does by default, so that both give the same CID.

import { type ImportCandidate, importer } from "ipfs-unixfs-importer";
import type { CID } from "multiformats/cid";

interface Block {
  cid: CID;
  bytes: Uint8Array;
}

export class BlockSet {
  readonly blocks = new Map<string, Block>();

  addFile(content: Uint8Array): Promise<CID> {
    return this.#add([{ content }], false);
  }

  /** Content by file name. */
  addFolder(files: Map<string, Uint8Array>): Promise<CID> {
    return this.#add(
      [...files].map(([path, content]) => ({ path, content })),
      true,
    );
  }

  async #add(files: ImportCandidate[], wrapWithDirectory: boolean): Promise<CID> {
    const put = (cid: CID, bytes: unknown): CID => {
      // The importer hands over each block whole, though a block store's interface also allows streams.
      this.blocks.set(String(cid), { cid, bytes: bytes as Uint8Array });
      return cid;
    };
    const added: CID[] = [];
    for await (const { cid } of importer(files, { put }, { profile: "unixfs-v0-2015", wrapWithDirectory }))
      added.push(cid);
    return added[added.length - 1];
  }
}
