import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { brotliCompress, brotliCompressSync, constants, gzip, gzipSync } from "node:zlib";
import Negotiator from "negotiator";

/** A smaller response is one packet either way. */
export const MIN_COMPRESSED_BYTES = 1_400;
/** Handing the work to a thread costs more than doing it, up to about this size. */
const MAX_SYNC_BYTES = 65_536;

// The quickest levels: answers are mostly hashes and addresses, of which more effort saves little.
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 0, [constants.BROTLI_PARAM_LGWIN]: 18 } };
const GZIP = { level: constants.Z_BEST_SPEED };
/** Output in pieces this small comes from Node's pool of buffers, which saves a small answer a third of the time. */
const POOLED = { chunkSize: 4_000 };

export function chooseEncoding(request: IncomingMessage): string | undefined {
  const accepted = new Negotiator(request).encodings(["br", "gzip"]);
  // Brotli at its quickest level takes about half of gzip's time.
  return accepted.includes("br") ? "br" : accepted[0];
}

export function compress(encoding: string, data: Buffer): Buffer | Promise<Buffer> {
  const isBrotli = encoding === "br";
  if (data.length > MAX_SYNC_BYTES)
    return isBrotli ? promisify(brotliCompress)(data, BROTLI) : promisify(gzip)(data, GZIP);
  return isBrotli ? brotliCompressSync(data, { ...BROTLI, ...POOLED }) : gzipSync(data, { ...GZIP, ...POOLED });
}
