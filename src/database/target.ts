import { unescape as percentDecode } from "node:querystring";
import pg, { type ClientConfig } from "pg";
import { ChainloomError } from "../common/errors.js";
import { addSecret } from "../common/secrets.js";
import { openPglite } from "./pglite.js";
import { type TlsFiles, takeTlsSettings } from "./tls.js";
import type { DatabaseTarget } from "./types.js";

const CONNECT_TIMEOUT_MS = 10_000;
/** The system's default is two hours, by when a firewall has dropped an idle connection without a word. */
const KEEP_ALIVE_MS = 10_000;

export function namesPostgres(env: NodeJS.ProcessEnv): boolean {
  return ["DATABASE_URL", "DB_HOST", "DB_PORT", "DB_USER", "DB_PASS", "DB_DATABASE"].some((name) => env[name]);
}

/** The server that `DATABASE_URL` or the `DB_*` variables name. */
export function postgresTarget(env: NodeJS.ProcessEnv, tls: TlsFiles = {}): DatabaseTarget {
  const url = env.DATABASE_URL ? URL.parse(env.DATABASE_URL) : undefined;
  if (url === null)
    throw new ChainloomError("bad-setting", "DATABASE_URL is not a URL. Write postgres://user:password@host/name.");
  const config: ClientConfig = {
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    ...takeTlsSettings(tls, url?.searchParams ?? new URLSearchParams(), env),
  };
  if (url) {
    const password = url.searchParams.get("password") ?? percentDecode(url.password);
    if (password !== "postgres") for (const form of [password, url.password]) addSecret(form);
    return { kind: "postgres", config: { ...config, connectionString: url.href } };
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

/** An embedded database in memory, on this thread. The caller closes it. */
export async function embeddedTarget(): Promise<DatabaseTarget & { kind: "embedded" }> {
  return { kind: "embedded", pglite: await openPglite() };
}

/** Names the database, without its password. */
export function describeTarget(target: DatabaseTarget): string {
  if (target.kind === "embedded") return `the embedded database in ${target.folder ?? "memory"}`;
  const { host, port, database, user } = new pg.Client(target.config);
  return `PostgreSQL at ${host}:${port} (database "${database}", user "${user}")`;
}
