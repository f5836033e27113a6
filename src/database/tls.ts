// Whether and how a connection to PostgreSQL is encrypted.

import { readFileSync } from "node:fs";
import type { TLSSocket } from "node:tls";
import pg from "pg";
import { ChainloomError, messageOf } from "../common/errors.js";

/** Paths of PEM files. */
export interface TlsFiles {
  ca?: string;
  key?: string;
  cert?: string;
}

/** Plain data, since it crosses threads. `openClient` reads `sslmode`. */
type TlsConfig = pg.ClientConfig & { sslmode?: string };

const NEGOTIATED_MODES = ["allow", "prefer"];
const VERIFIED_MODES = ["require", "verify-ca", "verify-full"];
const MODES = ["disable", ...NEGOTIATED_MODES, "no-verify", ...VERIFIED_MODES];
/** What the URL parameter `ssl` stands for. */
const SWITCHES: Record<string, string> = { true: "verify-full", 1: "verify-full", false: "disable", 0: "disable" };
const THIS_MACHINE = /^(\/|localhost$|127\.[\d.]+$|\[?::1\]?$)/;
/** The SQLSTATE of a connection that pg_hba.conf does not allow. */
const NOT_ALLOWED = "28000";
const NO_TLS = "The server does not support SSL connections";

/**
 * Flags outrank the URL's parameters, which outrank libpq's variables. The parameters are taken out of the URL, since
 * pg would let any one of them replace all of these settings.
 */
export function takeTlsSettings(flags: TlsFiles, parameters: URLSearchParams, env: NodeJS.ProcessEnv): TlsConfig {
  function take(name: string, variable?: string): string | undefined {
    const value = parameters.get(name);
    parameters.delete(name);
    return value || (variable && env[variable]) || undefined;
  }
  function read(flag: string | undefined, name: string): string | undefined {
    const named = take(name, `PG${name.toUpperCase()}`);
    const file = flag ?? named;
    // libpq's word for the authorities that the machine trusts.
    if (file === "system") return "";
    return file === undefined ? undefined : readPem(file);
  }
  const files = {
    ca: read(flags.ca, "sslrootcert"),
    cert: read(flags.cert, "sslcert"),
    key: read(flags.key, "sslkey"),
  };
  const switched = take("ssl");
  const given = take("sslmode") ?? (switched && (SWITCHES[switched] ?? switched)) ?? env.PGSSLMODE;
  const sslmode = chooseMode(given?.trim().toLowerCase() || "prefer", files);
  if (sslmode === "disable") return { sslmode, ssl: false };
  return { sslmode, ssl: { ...files, rejectUnauthorized: VERIFIED_MODES.includes(sslmode) } };
}

function readPem(file: string): string {
  const text = readFileSync(file, "utf8");
  // Node would take an empty authority for none, and trust all of the machine's.
  if (text.includes("-----BEGIN ")) return text;
  throw new ChainloomError("bad-setting", `${file} is not a PEM file. PostgreSQL's TLS files must be in that format.`);
}

function chooseMode(mode: string, { ca, cert }: TlsFiles): string {
  if (!MODES.includes(mode)) {
    const advice = `In DATABASE_URL or PGSSLMODE, write one of ${MODES.join(", ")}.`;
    throw new ChainloomError("bad-setting", `There is no sslmode "${mode}". ${advice}`);
  }
  if (NEGOTIATED_MODES.includes(mode)) return ca === undefined && cert === undefined ? mode : "verify-full";
  if (ca === undefined || VERIFIED_MODES.includes(mode)) return mode;
  const problem = `A certificate authority is given for PostgreSQL, but sslmode "${mode}" would not use it.`;
  throw new ChainloomError("bad-setting", `${problem} Remove one of the two.`);
}

/** A connected client. Its next statement reports a later loss of the connection. */
export async function openClient(config: TlsConfig): Promise<pg.Client> {
  if (config.sslmode === "verify-ca") {
    return attempt({ ...config, ssl: { ...(config.ssl as object), checkServerIdentity: () => undefined } });
  }
  if (!NEGOTIATED_MODES.includes(config.sslmode ?? "")) return attempt(config);
  // Within one machine, encryption only costs time.
  const plain = { ...config, ssl: false };
  const [first, second] = THIS_MACHINE.test(new pg.Client(config).host) ? [plain, config] : [config, plain];
  try {
    return await attempt(first);
  } catch (error) {
    if (!wantsOtherWay(error)) throw error;
    return attempt(second).catch((next: unknown) => Promise.reject(messageOf(next) === NO_TLS ? error : next));
  }
}

function wantsOtherWay(error: unknown): boolean {
  return error instanceof pg.DatabaseError ? error.code === NOT_ALLOWED : messageOf(error) === NO_TLS;
}

async function attempt(config: TlsConfig): Promise<pg.Client> {
  const client = new pg.Client(config).on("error", () => {});
  try {
    await client.connect();
    return client;
  } catch (error) {
    const stream = client.connection.stream as TLSSocket;
    stream.destroy();
    const isUntrusted = stream.authorizationError && VERIFIED_MODES.includes(config.sslmode ?? "");
    const lacksTls = messageOf(error) === NO_TLS && !NEGOTIATED_MODES.includes(config.sslmode ?? "");
    if (!isUntrusted && !lacksTls) throw error;
    const advice = lacksTls
      ? "Turn on TLS there, or remove the sslmode and the TLS files here"
      : "Give its certificate authority as --pg-ca, and connect by a name that its certificate has";
    const problem = `No trusted connection to PostgreSQL at ${client.host}:${client.port}: ${messageOf(error)}`;
    throw new ChainloomError("database-untrusted", `${problem}. ${advice}.`);
  }
}
