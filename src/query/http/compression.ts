import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import { brotliCompress, brotliCompressSync, constants, gzip, gzipSync } from "node:zlib";
import Negotiator from "negotiator";

/** A smaller response is one packet either way. */
export const MIN_COMPRESSED_BYTES = 1_400;
/** Up to this size a response fits into TCP's first round trip, and compressing it costs about as much as making it. */
const MAX_OPTIONAL_BYTES = 16_384;
/** The share of the time that may go into those, and how much of it may be saved up. */
const OPTIONAL_SHARE = 0.02;
const MAX_SAVED_MS = 1_000;
/** Handing the work to a thread costs more than doing it, up to about this size. */
const MAX_SYNC_BYTES = 65_536;

// The quickest levels: answers are mostly hashes and addresses, of which more effort saves little.
const BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 0, [constants.BROTLI_PARAM_LGWIN]: 18 } };
const GZIP = { level: constants.Z_BEST_SPEED };

/** When the time spent on optional compression will have been earned. */
let earnedAt = 0;

export function isWorthCompressing(bytes: number): boolean {
  return bytes > MAX_OPTIONAL_BYTES || earnedAt < performance.now() + MAX_SAVED_MS;
}

export function chooseEncoding(request: IncomingMessage): string | undefined {
  const accepted = new Negotiator(request).encodings(["br", "gzip"]);
  return accepted.includes("br") ? "br" : accepted[0];
}

export function compress(encoding: string, data: Buffer): Buffer | Promise<Buffer> {
  const isBrotli = encoding === "br";
  if (data.length > MAX_SYNC_BYTES)
    return isBrotli ? promisify(brotliCompress)(data, BROTLI) : promisify(gzip)(data, GZIP);
  const startedAt = performance.now();
  const compressed = isBrotli ? brotliCompressSync(data, BROTLI) : gzipSync(data, GZIP);
  if (data.length <= MAX_OPTIONAL_BYTES)
    earnedAt = Math.max(earnedAt, startedAt) + (performance.now() - startedAt) / OPTIONAL_SHARE;
  return compressed;
}
