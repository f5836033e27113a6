import type { Agent, AgentOptions } from "node:http";
import { getProxyForUrl } from "proxy-from-env";
import { ChainloomError } from "../common/errors.js";
import { addUrlSecrets, publicUrl } from "../common/secrets.js";

/** The proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose. A WebSocket goes where its handshake would. */
export function proxyFor(url: URL): string | undefined {
  const proxy = getProxyForUrl(url.href.replace(/^ws/, "http"));
  if (!proxy) return undefined;
  addUrlSecrets(proxy);
  if (/^https?:$/.test(URL.parse(proxy)?.protocol ?? "")) return proxy;
  throw new ChainloomError(
    "bad-endpoint",
    `The proxy for ${publicUrl(url.href)}, ${publicUrl(proxy)}, is not an http or https URL. ` +
      "Correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or list the endpoint's host in NO_PROXY.",
  );
}

/** Plain HTTP is forwarded by the proxy. TLS and WebSockets pass through a tunnel. */
export async function createProxyAgent(url: URL, proxy: string, options: AgentOptions = {}): Promise<Agent> {
  if (url.protocol === "http:") return new (await import("http-proxy-agent")).HttpProxyAgent(proxy, options);
  return new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, options);
}
