import { createKeccak } from "hash-wasm";

const hasher = await createKeccak(256);

/** Keccak-256. Text is hashed as UTF-8. */
export function keccak(data: string | Uint8Array): Uint8Array {
  return hasher.init().update(data).digest("binary");
}
