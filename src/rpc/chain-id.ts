import { setTimeout as sleep } from "node:timers/promises";
import { publicUrl } from "../common/secrets.js";
import type { RpcDialect } from "./dialect.js";
import { RpcError } from "./error.js";
import { createHttpTransport } from "./http.js";
import { readOutcomes } from "./replies.js";
import { isWebSocketUrl, WebSocketTransport } from "./websocket.js";

const TIMEOUT_MS = 10_000;
const MAX_BYTES = 2 ** 20;
const ID = 1;

function ignore(): void {}

export async function askChainId(url: string, dialect: RpcDialect): Promise<string> {
  const chainId = dialect.chainId.read(await askOnce(url, dialect, dialect.chainId.call));
  if (chainId === undefined) throw new Error("its answer is not a chain id");
  return chainId;
}

/** For a dialect that reads a block out of the answer to its `head`. */
export async function askHeadHeight(url: string, dialect: RpcDialect): Promise<number> {
  const height = dialect.blockIn(dialect.head, await askOnce(url, dialect, dialect.head))?.height;
  if (!height) throw new Error("its answer has no height");
  return height;
}

/** With no client, since a client has to be told its chain. */
export async function askOnce(url: string, dialect: RpcDialect, call: RpcDialect["chainId"]["call"]): Promise<unknown> {
  const transport = isWebSocketUrl(url)
    ? new WebSocketTransport({ url }, { notified: ignore, disconnected: ignore }, dialect)
    : createHttpTransport({ url });
  try {
    const body = JSON.stringify({ jsonrpc: "2.0", id: ID, ...call });
    const { response } = transport.send({ body, id: ID, maxBytes: MAX_BYTES, onProgress: ignore });
    const reply = await Promise.race([response, sleep(TIMEOUT_MS, undefined, { ref: false })]);
    if (!reply) throw new Error(`no reply in ${TIMEOUT_MS} ms`);
    const [outcome] = readOutcomes({ name: publicUrl(url), dialect }, [call], ID, reply);
    if (outcome instanceof RpcError) throw outcome;
    return outcome?.result;
  } finally {
    transport.close();
  }
}
