// Whether and how a connection to PostgreSQL is encrypted.

import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import pg from "pg";
import { ChainloomError, messageOf } from "../common/errors.js";
import { requireChannelBinding } from "./channel-binding.js";
import { isPrivateAddress, isPrivateHost } from "./private-network.js";

/** Paths of PEM files. */
export interface TlsFiles {
  ca?: string;
  key?: string;
  cert?: string;
}

/** Plain data, since it crosses threads. Without an `sslmode`, `openClient` chooses one by the server's address. */
type TlsConfig = pg.ClientConfig & { sslmode?: string; enableChannelBinding?: boolean; requiresBinding?: boolean };

const NEGOTIATED_MODES = ["allow", "prefer"];
const VERIFIED_MODES = ["require", "verify-ca", "verify-full"];
const MODES = ["disable", ...NEGOTIATED_MODES, "no-verify", ...VERIFIED_MODES];
const BINDING_MODES = ["disable", "prefer", "require"];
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
  const sslmode = chooseMode(given?.trim().toLowerCase() || undefined, files);
  const binding = readBinding(take("channel_binding", "PGCHANNELBINDING")?.trim().toLowerCase());
  if (sslmode === "disable") return { ...binding, sslmode, ssl: false };
  return { ...binding, sslmode, ssl: { ...files, rejectUnauthorized: VERIFIED_MODES.includes(sslmode ?? "") } };
}

function readBinding(mode = "disable"): TlsConfig {
  if (BINDING_MODES.includes(mode))
    return { enableChannelBinding: mode !== "disable", requiresBinding: mode === "require" };
  const advice = `In DATABASE_URL or PGCHANNELBINDING, write one of ${BINDING_MODES.join(", ")}.`;
  throw new ChainloomError("bad-setting", `There is no channel_binding "${mode}". ${advice}`);
}

function readPem(file: string): string {
  const text = readFileSync(file, "utf8");
  // Node would take an empty authority for none, and trust all of the machine's.
  if (text.includes("-----BEGIN ")) return text;
  throw new ChainloomError("bad-setting", `${file} is not a PEM file. PostgreSQL's TLS files must be in that format.`);
}

function chooseMode(mode: string | undefined, { ca, cert }: TlsFiles): string | undefined {
  if (!mode || NEGOTIATED_MODES.includes(mode)) return ca === undefined && cert === undefined ? mode : "verify-full";
  if (!MODES.includes(mode)) {
    const advice = `In DATABASE_URL or PGSSLMODE, write one of ${MODES.join(", ")}.`;
    throw new ChainloomError("bad-setting", `There is no sslmode "${mode}". ${advice}`);
  }
  if (ca === undefined || VERIFIED_MODES.includes(mode)) return mode;
  const problem = `A certificate authority is given for PostgreSQL, but sslmode "${mode}" would not use it.`;
  throw new ChainloomError("bad-setting", `${problem} Remove one of the two.`);
}

/** A connected client. Its next statement reports a later loss of the connection. */
export async function openClient(config: TlsConfig): Promise<pg.Client> {
  const { host } = new pg.Client(config);
  if (config.sslmode === undefined && !(await isPrivateHost(host))) {
    return attempt({ ...config, sslmode: "verify-full", ssl: { ...(config.ssl as object), rejectUnauthorized: true } });
  }
  if (config.sslmode === "verify-ca") {
    return attempt({ ...config, ssl: { ...(config.ssl as object), checkServerIdentity: () => undefined } });
  }
  if (!isNegotiated(config)) return attempt(config);
  // Within one machine, encryption only costs time.
  const plain = { ...config, ssl: false };
  const [first, second] = THIS_MACHINE.test(host) ? [plain, config] : [config, plain];
  try {
    return await attempt(first);
  } catch (error) {
    if (!wantsOtherWay(error)) throw error;
    return attempt(second).catch((next: unknown) => Promise.reject(messageOf(next) === NO_TLS ? error : next));
  }
}

function isNegotiated({ sslmode = "prefer", requiresBinding }: TlsConfig): boolean {
  return NEGOTIATED_MODES.includes(sslmode) && !requiresBinding;
}

function wantsOtherWay(error: unknown): boolean {
  return error instanceof pg.DatabaseError ? error.code === NOT_ALLOWED : messageOf(error) === NO_TLS;
}

async function attempt(config: TlsConfig): Promise<pg.Client> {
  const client = new pg.Client(config).on("error", () => {});
  if (config.requiresBinding) requireChannelBinding(client);
  if (config.sslmode === undefined) stayPrivate(client.connection.stream as Socket);
  try {
    await client.connect();
    return client;
  } catch (error) {
    const stream = client.connection.stream as TLSSocket;
    stream.destroy();
    const isUntrusted = stream.authorizationError && VERIFIED_MODES.includes(config.sslmode ?? "");
    const lacksTls = messageOf(error) === NO_TLS && !isNegotiated(config);
    if (!isUntrusted && !lacksTls) throw error;
    const advice = lacksTls
      ? "Turn on TLS there or, on a network that you trust, set sslmode=disable and give no TLS files"
      : "Give its certificate authority as --pg-ca or PGSSLROOTCERT (Supabase's is under Database Settings, SSL " +
        "Configuration), and connect by a name that its certificate has";
    const problem = `No trusted connection to PostgreSQL at ${client.host}:${client.port}: ${messageOf(error)}`;
    throw new ChainloomError("database-untrusted", `${problem}. ${advice}.`);
  }
}

/** The socket looks its host up anew, and a second answer must not lead an unverified connection elsewhere. */
function stayPrivate(socket: Socket): void {
  socket.on("lookup", (_error, address) => {
    if (address && !isPrivateAddress(address)) socket.destroy(new Error("its address has changed to a public one"));
  });
}
