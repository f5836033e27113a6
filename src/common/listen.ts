import { once } from "node:events";
import type { Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { ChainloomError, codeOf, messageOf } from "./errors.js";

const FIRST_PORT = 3000;
const LAST_PORT = 3099;

/** Without a port, it takes the first that is free from 3000 on. Returns the URL, with no slash at the end. */
export async function listen(server: Server, host: string, port: number | undefined): Promise<string> {
  for (let candidate = port ?? FIRST_PORT; ; candidate++) {
    try {
      await once(server.listen(candidate, host), "listening");
      return urlOf(server.address() as AddressInfo);
    } catch (error) {
      if (port === undefined && codeOf(error) === "EADDRINUSE" && candidate < LAST_PORT) continue;
      throw new ChainloomError(
        "cannot-listen",
        `Cannot listen on ${host}, port ${candidate}: ${messageOf(error)}. Choose another --port or --host.`,
      );
    }
  }
}

function urlOf({ address, port }: AddressInfo): string {
  const host = address === "0.0.0.0" || address === "::" ? "localhost" : address;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
