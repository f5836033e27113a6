import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { TestChain } from "../support/chain.js";
import { clientOf, serve } from "./setup.js";

const chain = new TestChain();
afterEach(() => void vi.unstubAllEnvs());

/** A proxy that takes every request to `target`, and lists the logins that it was given. */
async function proxyTo(target: string) {
  const port = Number(new URL(target).port);
  const logins: unknown[] = [];
  const server = createServer((incoming, response) => {
    logins.push(incoming.headers["proxy-authorization"]);
    incoming.pipe(request({ host: "127.0.0.1", port, method: "POST" }, (reply) => reply.pipe(response)));
  }).on("connect", ({ headers }, socket) => {
    logins.push(headers["proxy-authorization"]);
    const onward = connect(port, "127.0.0.1").on("error", () => socket.destroy());
    socket.on("error", () => onward.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://ann:sesame@127.0.0.1:${server.address().port}`, logins };
}

test.each([
  ["url", "example.com", true],
  ["wsUrl", "example.com", true],
  ["url", "example.com,127.0.0.1", false],
  ["wsUrl", "*", false],
])("calls to the %s with NO_PROXY=%s go through HTTP_PROXY: %s", async (kind, exceptions, proxied) => {
  const [direct, behind] = [await serve(chain), await serve(chain)];
  const proxy = await proxyTo(behind.url);
  vi.stubEnv("http_proxy", proxy.url).stubEnv("no_proxy", exceptions);
  await clientOf({ url: direct[kind] }).rpc.connect();
  expect([direct.stats.calls, behind.stats.calls]).toEqual(proxied ? [0, 1] : [1, 0]);
  expect(proxy.logins).toEqual(proxied ? [`Basic ${btoa("ann:sesame")}`] : []);
});

test("a proxy that cannot work is refused by name, without its password", () => {
  vi.stubEnv("http_proxy", "socks5://ann:sesame@127.0.0.1:1080").stubEnv("no_proxy", "example.com");
  expect(() => clientOf({ url: "http://127.0.0.1:1" })).toThrow(
    /, socks5:\/\/127.0.0.1:1080, is not an http or https URL/,
  );
});

test.each([
  ["http", "https://moved.example/v2/other-key?key=more", "HTTP 308 to https://moved.example)"],
  ["ws", "wss://moved.example/v2/other-key", "HTTP 308 to wss://moved.example)"],
  ["http", "/v2/other-key", "HTTP 308 to another path of http://127.0.0.1"],
])("a redirect of %s to %s is named without its key", async (scheme, location, words) => {
  const server = createServer((_, response) => response.writeHead(308, { location }).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { rpc, lines } = clientOf({ url: `${scheme}://127.0.0.1:${server.address().port}` });
  const { message } = await rpc.connect().catch((error) => error);
  expect(message).toContain(words);
  expect(message + lines.join()).not.toContain("other-key");
});
