import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { connect } from "../../src/database/connection.js";
import { openPostgresSession } from "../../src/database/reader-postgres.js";
import { postgresTarget } from "../../src/database/target.js";
import { launch, manifest, startChain, writeProject } from "../service/support.js";
import { postgresPrograms, startPostgresServer } from "../support/postgres-server.js";
import { canSecureServer, PASSWORD, startSecuredServer } from "./secured-server.js";

// Connections stay on loopback. Only the choice of mode sees a public address.
const addressOf = vi.hoisted(() => ({ localhost: "127.0.0.1" }));
vi.mock("node:dns/promises", () => ({ lookup: async (host) => [{ address: addressOf[host] ?? "127.0.0.1" }] }));

const IS_ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";

/** Connects as a node and as the query service do, which must agree. */
async function isEncrypted(env: Record<string, string>, files = {}) {
  const target = structuredClone(postgresTarget(env, files));
  const opening = [connect(target), openPostgresSession(target.config, 10_000)];
  const [node, query] = await Promise.all(
    opening.map((opened) =>
      opened.then(
        async (session) => (await session.query(IS_ENCRYPTED).finally(() => session.close()))[0].ssl,
        (error) => error,
      ),
    ),
  );
  if (!(node instanceof Error && query instanceof Error)) expect(query).toBe(node);
  return node instanceof Error ? node.message : node;
}

describe.skipIf(!canSecureServer)("a server that requires TLS", () => {
  let server: Awaited<ReturnType<typeof startSecuredServer>>;
  beforeAll(async () => {
    server = await startSecuredServer();
  });
  afterAll(() => server.remove());

  const variables = (host = "localhost") => ({
    DB_HOST: host,
    DB_PORT: String(server.port),
    DB_USER: "indexer",
    DB_PASS: PASSWORD,
    DB_DATABASE: "chainloom",
  });
  const url = (parameters: string, host = "localhost") => ({
    DATABASE_URL: `postgres://indexer:${encodeURIComponent(PASSWORD)}@${host}:${server.port}/chainloom?${parameters}`,
  });
  const authority = (name = "ca") => ({ ca: server.file(`${name}.crt`) });

  test("is reached with no TLS setting at all", async () => {
    expect(await isEncrypted(variables())).toBe(true);
    expect(await isEncrypted(url(""))).toBe(true);
    expect(await isEncrypted({ ...variables(), DB_PASS: "wrong password" })).toMatch(/password authentication failed/);
    expect(await isEncrypted(url("sslmode=disable"))).toMatch(/no encryption/);
  });

  test("is verified by default unless its address is private", async (context) => {
    context.onTestFinished(() => {
      addressOf.localhost = "127.0.0.1";
    });
    for (const address of ["10.1.2.3", "172.31.0.1", "fd00::1", "::ffff:192.168.0.1"]) {
      addressOf.localhost = address;
      expect(await isEncrypted(variables())).toBe(true);
    }
    for (const address of ["172.32.0.1", "2001:db8::1"]) {
      addressOf.localhost = address;
      expect(await isEncrypted(variables())).toMatch(/^No trusted connection.*--pg-ca.*Supabase/);
    }
    expect(await isEncrypted(variables(), authority())).toBe(true);
    expect(await isEncrypted(url("sslmode=prefer"))).toBe(true);
  });

  test("binds the channel if that is required, and takes no other login", async () => {
    expect(await isEncrypted(url("channel_binding=require"))).toBe(true);
    const [cert, key] = ["crt", "key"].map((ending) => server.file(`by-certificate.${ending}`));
    const env = { ...variables(), DB_USER: "by-certificate", PGCHANNELBINDING: "require" };
    expect(await isEncrypted(env, { ...authority(), cert, key })).toMatch(/did not offer channel binding/);
  });

  test("is verified by the authority, wherever that is named", async () => {
    for (const [name, expected] of [
      ["ca", /^true$/],
      ["other-ca", /^No trusted connection/],
    ] as const) {
      const { ca } = authority(name);
      for (const answer of [
        await isEncrypted(variables(), { ca }),
        await isEncrypted({ ...variables(), PGSSLROOTCERT: ca }),
        await isEncrypted(url(`sslrootcert=${ca}`)),
        await isEncrypted(url("sslmode=require"), { ca }),
        await isEncrypted(url("sslmode=prefer"), { ca }),
        await isEncrypted(url("sslmode=verify-ca", "127.0.0.1"), { ca }),
      ]) {
        expect(String(answer)).toMatch(expected);
      }
    }
  });

  test("is refused under a name that its certificate lacks", async () => {
    expect(await isEncrypted(variables("127.0.0.1"), authority())).toMatch(/does not match certificate/);
  });

  test("is refused if a mode asks for verifying and no known authority signed it", async () => {
    for (const env of [url("sslmode=require"), url("ssl=true"), { ...variables(), PGSSLMODE: "Verify-Full" }]) {
      expect(await isEncrypted(env)).toMatch(/^No trusted connection.*--pg-ca/);
    }
    expect(await isEncrypted({ ...url("sslmode=no-verify"), PGSSLMODE: "verify-full" })).toBe(true);
  });

  test("takes a client's certificate in place of a password", async () => {
    const env = { ...variables(), DB_USER: "by-certificate" };
    const [cert, key] = ["crt", "key"].map((ending) => server.file(`by-certificate.${ending}`));
    expect(await isEncrypted(env, { ...authority(), cert, key })).toBe(true);
    expect(await isEncrypted(env, authority())).toMatch(/requires a valid client certificate/);
  });

  test("settings that would verify nothing are refused", () => {
    expect(() => postgresTarget(url("sslmode=verify_full"))).toThrow(/no sslmode "verify_full"/);
    expect(() => postgresTarget(url("sslmode=disable"), authority())).toThrow(/would not use it/);
    expect(() => postgresTarget(variables(), { ca: "/dev/null" })).toThrow(/not a PEM file/);
  });

  test("a node with the wrong authority exits, and shows no password", async () => {
    const folder = writeProject({ "project.yaml": manifest(await startChain()) });
    const { status, output } = await launch(["node", `--pg-ca=${authority("other-ca").ca}`], folder, url("")).ended();
    expect([status, output]).toEqual([1, expect.stringContaining("No trusted connection")]);
    expect(output).not.toContain("s3cret");
  });
});

test.skipIf(!postgresPrograms())("a server without TLS is used only if no setting asks for it", async (context) => {
  const server = await startPostgresServer();
  context.onTestFinished(server.remove);
  const env = { DB_PORT: String(server.port) };
  expect(await isEncrypted(env)).toBe(false);
  // 127.0.0.1 as one number passes for another machine, with which TLS is tried first.
  expect(await isEncrypted({ ...env, DB_HOST: "2130706433" })).toBe(false);
  expect(await isEncrypted({ ...env, PGSSLMODE: "require" })).toMatch(/Turn on TLS there/);
  addressOf.localhost = "203.0.113.1";
  expect(await isEncrypted({ ...env, DB_HOST: "localhost" })).toMatch(/Turn on TLS there/);
});
