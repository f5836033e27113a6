// The HTTP API of an IPFS node, as Kubo has it.

import { ChainloomError, messageOf } from "../../common/errors.js";
import { addSecret, addUrlSecrets, publicUrl } from "../../common/secrets.js";

const TIMEOUT_MS = 120_000;
const EXAMPLE = "http://127.0.0.1:5001";

interface Call {
  command: string;
  parameters: Record<string, string>;
  body?: FormData;
  maxBytes: number;
}

export async function callKubo(address: string, { command, parameters, body, maxBytes }: Call): Promise<Buffer> {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ChainloomError("bad-setting", `--ipfs takes the URL of an IPFS node's API, such as ${EXAMPLE}.`);
  }
  addUrlSecrets(address);
  const headers: Record<string, string> = {};
  if (url.username) {
    const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
    addSecret(login);
    headers.authorization = `Basic ${login}`;
    Object.assign(url, { username: "", password: "" });
  }
  url.pathname = `${url.pathname.replace(/(\/api\/v0)?\/*$/, "")}/api/v0/${command}`;
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const place = `The IPFS node at ${publicUrl(address)}`;
  try {
    const response = await fetch(url, {
      method: "POST",
      headers,
      body,
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const content = await readUpTo(response, maxBytes);
    if (response.ok) return content;
    const cause = /"Message":"((?:\\.|[^"\\]){1,300})/.exec(content.toString())?.[1] ?? `HTTP ${response.status}`;
    const fix = "Check the CID, and that --ipfs is the address of the node's API, not of its gateway.";
    throw new ChainloomError("ipfs-refused", `${place} refused ${command}: ${cause}. ${fix}`);
  } catch (error) {
    if (error instanceof ChainloomError) throw error;
    const cause = messageOf((error as Error).cause ?? error);
    throw new ChainloomError(
      "ipfs-unreachable",
      `${place} gave no answer to ${command}: ${cause}. Check that it is running.`,
    );
  }
}

async function readUpTo(response: Response, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes)
      throw new ChainloomError("ipfs-refused", `The IPFS node sent over ${maxBytes} bytes in one answer. Use another.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
