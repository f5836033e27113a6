import { pino } from "pino";
import { onTestFinished } from "vitest";
import { dialect } from "../../src/families/evm/sync/dialect.js";
import type { EndpointSettings } from "../../src/project/manifest.js";
import { createRpcClient } from "../../src/rpc/client.js";
import type { TestChain } from "../support/chain.js";
import { type ServerOptions, serveChain } from "../support/rpc-server.js";

/** A server that lasts as long as the test. */
export async function serve(chain: TestChain, options: ServerOptions = {}) {
  const server = await serveChain(chain, options);
  onTestFinished(() => server.close());
  return server;
}

/** A client of chain 1 that lasts as long as the test. `lines` is its log, with nothing masked after the fact. */
export function clientOf(...endpoints: EndpointSettings[]) {
  const lines: string[] = [];
  const logger = pino({ level: "debug" }, { write: (line: string) => void lines.push(line) });
  const rpc = createRpcClient({ chainId: "1", dialect, endpoints, logger });
  onTestFinished(() => rpc.close());
  return { rpc, logger, lines };
}

export const errorBody = (code: number, message: string) => ({ jsonrpc: "2.0", id: null, error: { code, message } });
