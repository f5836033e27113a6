import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { brotliCompress, brotliCompressSync, constants, gzip, gzipSync } from "node:zlib";
import Negotiator from "negotiator";

/** A smaller response takes a few packets of the first round trip either way. */
export const MIN_COMPRESSED_BYTES = 4_096;
/** Handing the work to a thread costs more than doing it, up to about this size. */
const MAX_SYNC_BYTES = 65_536;

// The quickest levels: answers are mostly hashes and addresses, of which more effort saves little.
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 0, [constants.BROTLI_PARAM_LGWIN]: 18 } };
const GZIP = { level: constants.Z_BEST_SPEED };

export function chooseEncoding(request: IncomingMessage): string | undefined {
  const accepted = new Negotiator(request).encodings(["br", "gzip"]);
  return accepted.includes("br") ? "br" : accepted[0];
}

export function compress(encoding: string, data: Buffer): Buffer | Promise<Buffer> {
  if (data.length <= MAX_SYNC_BYTES) return encoding === "br" ? brotliCompressSync(data, BROTLI) : gzipSync(data, GZIP);
  return encoding === "br" ? promisify(brotliCompress)(data, BROTLI) : promisify(gzip)(data, GZIP);
}
