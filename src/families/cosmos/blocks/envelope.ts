// As much of a transaction's protobuf as tells which messages it holds, without a library.

export interface Envelope {
  /** The transaction in base64, without a wrapper. */
  raw: string;
  /** The type URL of each message. Undefined if the bytes are no transaction, as with vote extensions. */
  types: string[] | undefined;
}

/** Celestia's BlobTx and IndexWrapper hold the transaction in field 1, and one of these in field 3. */
const WRAPPERS = ["BLOB", "INDX"];

/** The values of a length-delimited field. Undefined if the bytes are not protobuf. */
function fieldValues(bytes: Buffer, field: number): Buffer[] | undefined {
  const values: Buffer[] = [];
  let at = 0;
  function varint(): number {
    let value = 0;
    for (let scale = 1; at < bytes.length; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    at = Number.NaN;
    return 0;
  }
  while (at < bytes.length) {
    const tag = varint();
    const wireType = tag % 8;
    if (wireType === 2) {
      const length = varint();
      if (tag === field * 8 + 2) values.push(bytes.subarray(at, at + length));
      at += length;
    } else if (wireType === 0) varint();
    else if (wireType === 1 || wireType === 5) at += wireType === 1 ? 8 : 4;
    else return undefined;
  }
  return at === bytes.length ? values : undefined;
}

export function openEnvelope(raw: string): Envelope {
  const bytes = Buffer.from(raw, "base64");
  const first = fieldValues(bytes, 1)?.at(-1);
  if (!first) return { raw, types: undefined };
  const mark = fieldValues(bytes, 3)?.at(-1);
  if (mark?.length === 4 && WRAPPERS.includes(mark.toString())) {
    return { raw: first.toString("base64"), types: typesIn(fieldValues(first, 1)?.at(-1)) };
  }
  return { raw, types: typesIn(first) };
}

function typesIn(body: Buffer | undefined): string[] | undefined {
  const types = (body && fieldValues(body, 1))?.map((message) => fieldValues(message, 1)?.at(-1)?.toString());
  return types?.every((type) => type !== undefined) ? types : undefined;
}
