// polkadot.js takes longer to print an address than to decode the event that holds it.

import { hash } from "node:crypto";
import { GenericAccountId } from "../polkadot.js";

const ALPHABET = Buffer.from("123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz");
/** Three digits at a time, so that every step stays a small integer. */
const LIMB = 58 ** 3;
const CONTEXT = "SS58PRE";
const [KEY_BYTES, CHECKSUM_BYTES] = [32, 2];
/** Later prefixes take two bytes. */
const MAX_SHORT_PREFIX = 63;
const GENERIC_PREFIX = 42;

const message = Buffer.concat([Buffer.from(CONTEXT), Buffer.alloc(1 + KEY_BYTES + CHECKSUM_BYTES)]);
const signed = message.subarray(0, -CHECKSUM_BYTES);
const payload = message.subarray(CONTEXT.length);
const limbs = new Int32Array(17);
const text = Buffer.alloc(3 * limbs.length);

function base58(bytes: Buffer): string {
  let used = 0;
  for (let at = 0; at < bytes.length; at++) {
    let carry = bytes[at];
    for (let place = 0; place < used; place++) {
      const value = limbs[place] * 256 + carry;
      carry = (value / LIMB) | 0;
      limbs[place] = value - carry * LIMB;
    }
    if (carry > 0) limbs[used++] = carry;
  }
  let start = text.length;
  for (let place = 0; place < used; place++) {
    for (let digit = 0, rest = limbs[place]; digit < 3; digit++, rest = (rest / 58) | 0)
      text[--start] = ALPHABET[rest % 58];
  }
  // Each leading zero byte is one digit, and there are no other leading zeros.
  while (text[start] === ALPHABET[0]) start++;
  for (let at = 0; bytes[at] === 0; at++) text[--start] = ALPHABET[0];
  return text.toString("latin1", start);
}

export class AccountId extends GenericAccountId {
  override toString(): string {
    const prefix = this.registry.chainSS58 ?? GENERIC_PREFIX;
    if (prefix > MAX_SHORT_PREFIX || this.length !== KEY_BYTES) return super.toString();
    payload[0] = prefix;
    payload.set(this, 1);
    payload.write(hash("blake2b512", signed, "hex"), 1 + KEY_BYTES, CHECKSUM_BYTES, "hex");
    return base58(payload);
  }
}
