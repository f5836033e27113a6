import { readFileSync } from "node:fs";
import type { ClientConfig } from "pg";
import { ChainloomError } from "../common/errors.js";
import { addSecret } from "../common/secrets.js";
import type { DatabaseTarget } from "./types.js";

/** Paths of PEM files. */
export interface TlsFiles {
  ca?: string;
  key?: string;
  cert?: string;
}

const CONNECT_TIMEOUT_MS = 10_000;

export function namesPostgres(env: NodeJS.ProcessEnv): boolean {
  return ["DATABASE_URL", "DB_HOST", "DB_PORT", "DB_USER", "DB_PASS", "DB_DATABASE"].some((name) => env[name]);
}

/** The server that `DATABASE_URL` or the `DB_*` variables name. */
export function postgresTarget(env: NodeJS.ProcessEnv, tls: TlsFiles = {}): DatabaseTarget {
  const config: ClientConfig = { keepAlive: true, connectionTimeoutMillis: CONNECT_TIMEOUT_MS };
  if (tls.ca || tls.cert) {
    const read = (file?: string): Buffer | undefined => (file ? readFileSync(file) : undefined);
    config.ssl = { ca: read(tls.ca), key: read(tls.key), cert: read(tls.cert) };
  }
  if (env.DATABASE_URL) {
    const url = URL.parse(env.DATABASE_URL);
    if (!url)
      throw new ChainloomError("bad-setting", "DATABASE_URL is not a URL. Write postgres://user:password@host/name.");
    if (url.password !== "postgres") addSecret(url.password);
    return { kind: "postgres", config: { ...config, connectionString: env.DATABASE_URL } };
  }
  // The default is no secret, and masking it would mangle messages.
  if (env.DB_PASS !== "postgres") addSecret(env.DB_PASS);
  return {
    kind: "postgres",
    config: {
      ...config,
      host: env.DB_HOST || "127.0.0.1",
      port: Number(env.DB_PORT || 5432),
      user: env.DB_USER || "postgres",
      password: env.DB_PASS || "postgres",
      database: env.DB_DATABASE || "postgres",
    },
  };
}

/** PGlite, kept in `folder`, or in memory without one. The caller closes it. */
export async function embeddedTarget(folder?: string): Promise<DatabaseTarget & { kind: "embedded" }> {
  const { PGlite, types } = await import("@electric-sql/pglite");
  const pglite = await PGlite.create(folder, { parsers: { [types.INT8]: (text: string) => text } });
  await pglite.exec("set timezone = 'UTC'");
  return { kind: "embedded", pglite };
}
