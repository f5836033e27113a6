// HyperSync's binary answer: an Arrow file for each table, in one packed Cap'n Proto segment.
import { Binary, Table, tableToIPC, Uint8, Uint64, vectorFromArray } from "apache-arrow";

const WHOLE_NUMBERS = ["number", "block_number", "log_index", "transaction_index"];

function bytesOf(hex) {
  const digits = hex?.slice(2);
  return hex === null ? null : Buffer.from(digits.padStart(digits.length + (digits.length % 2), "0"), "hex");
}

function arrowFile(names, rows) {
  const column = (name) => {
    const values = rows.map((row) => row[name]);
    if (name === "type") return vectorFromArray(values, new Uint8());
    return WHOLE_NUMBERS.includes(name)
      ? vectorFromArray(values.map(BigInt), new Uint64())
      : vectorFromArray(values.map(bytesOf), new Binary());
  };
  return tableToIPC(new Table(Object.fromEntries(names.map((name) => [name, column(name)]))), "file");
}

/** Each word becomes a byte that marks its bytes that are not zero, and those bytes. No run of words is counted. */
function pack(message) {
  const packed = [];
  for (let at = 0; at < message.length; at += 8) {
    const word = [...message.subarray(at, at + 8)];
    const tag = word.reduce((bits, byte, place) => (byte ? bits | (1 << place) : bits), 0);
    packed.push(tag, ...word.filter(Boolean), ...(tag === 0 || tag === 0xff ? [0] : []));
  }
  return Buffer.from(packed);
}

export function toArrow({ blocks, transactions, logs }, { field_selection: fields }, nextBlock, height) {
  const files = [
    arrowFile(fields.block, blocks),
    arrowFile(fields.transaction, transactions),
    arrowFile(fields.log, logs),
  ];
  const words = (file) => Math.ceil(file.length / 8);
  // The root's pointer, its three numbers and two pointers, and the four pointers to the tables.
  let next = 10;
  const segment = Buffer.alloc(8 * files.reduce((sum, file) => sum + words(file), next));
  function point(from, to, kind, size) {
    segment.writeUInt32LE(((to - from - 1) << 2) | kind, from * 8);
    segment.writeUInt32LE(size, from * 8 + 4);
  }
  point(0, 1, 0, 3 | (2 << 16));
  for (const [at, value] of [height, nextBlock, 1].entries()) segment.writeBigUInt64LE(BigInt(value), 8 + at * 8);
  point(4, 6, 0, 4 << 16);
  for (const [at, file] of files.entries()) {
    point(6 + at, next, 1, (file.length << 3) | 2);
    segment.set(file, next * 8);
    next += words(file);
  }
  const table = Buffer.alloc(8);
  table.writeUInt32LE(next, 4);
  return pack(Buffer.concat([table, segment]));
}
