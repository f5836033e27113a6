// COPY FROM STDIN on a pipelined connection. The statements behind it are sent already, so its data cannot wait for the
// server's go-ahead. The protocol allows that: after a failure the server skips the data.

import pg from "pg";

const [COPY_DATA, COPY_DONE] = [0x64, 0x63];
/** The server begins on a message only when it has all of it. */
const MESSAGE_BYTES = 128 * 1024;

function header(type: number, bodyBytes: number): Buffer {
  const bytes = Buffer.alloc(5, type);
  bytes.writeUInt32BE(4 + bodyBytes, 1);
  return bytes;
}

/** `target` is a table with its list of columns. */
export function copyIn(client: pg.Client, target: string, data: Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    const query = new pg.Query(`copy ${target} from stdin`, (error) => (error ? reject(error) : resolve()));
    const sendStatement = query.submit.bind(query);
    function submit(connection: pg.Connection): void {
      const { stream } = connection;
      stream.cork();
      sendStatement(connection);
      for (let at = 0; at < data.length; at += MESSAGE_BYTES) {
        const body = data.subarray(at, at + MESSAGE_BYTES);
        stream.write(header(COPY_DATA, body.length));
        stream.write(body);
      }
      stream.write(header(COPY_DONE, 0));
      stream.uncork();
    }
    client.query(Object.assign(query, { submit, handleCopyInResponse: () => {} }));
  });
}
