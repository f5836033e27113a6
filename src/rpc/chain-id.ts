import { setTimeout as sleep } from "node:timers/promises";
import { publicUrl } from "../common/secrets.js";
import { RpcError } from "./error.js";
import { createHttpTransport } from "./http.js";
import { readOutcomes } from "./replies.js";
import { isWebSocketUrl, WebSocketTransport } from "./websocket.js";

const TIMEOUT_MS = 10_000;
const MOST_BYTES = 2 ** 20;
const CALL = { method: "eth_chainId", params: [] };
const ID = 1;

function ignore(): void {}

/** Asks once, with no client, since a client has to be told its chain. */
export async function askChainId(url: string): Promise<string> {
  const transport = isWebSocketUrl(url)
    ? new WebSocketTransport({ url }, { notified: ignore, disconnected: ignore })
    : createHttpTransport({ url });
  try {
    const body = JSON.stringify({ jsonrpc: "2.0", id: ID, ...CALL });
    const { response } = transport.send({ body, id: ID, maxBytes: MOST_BYTES, onProgress: ignore });
    const reply = await Promise.race([response, sleep(TIMEOUT_MS, undefined, { ref: false })]);
    if (!reply) throw new Error(`no reply in ${TIMEOUT_MS} ms`);
    const [outcome] = readOutcomes(publicUrl(url), [CALL], ID, reply);
    if (outcome instanceof RpcError) throw outcome;
    const chainId = String(outcome?.result);
    if (!/^(0x[\da-f]+|\d+)$/i.test(chainId)) throw new Error("its answer is not a number");
    return String(BigInt(chainId));
  } finally {
    transport.close();
  }
}
