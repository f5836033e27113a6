import { once } from "node:events";
import type { Command } from "commander";
import { ChainloomError } from "../../common/errors.js";
import type { QueryServiceOptions } from "../../query/service.js";
import { addApiFlags, apiSettings } from "../api-flags.js";
import { addListenFlags, addTlsFlags, asService, otherSpelling, type TlsFlags, tlsFiles } from "../flags.js";
import { untilStopped } from "../signals.js";

interface QueryFlags extends TlsFlags {
  name?: string;
  dbSchema?: string;
  host: string;
  port?: number;
}

export function registerQuery(program: Command): void {
  const command = program
    .command("query")
    .description("serve a schema's GraphQL API")
    .option("-n, --name <schema>", "PostgreSQL schema to serve, as given to the nodes with --db-schema")
    .addOption(otherSpelling("--db-schema <schema>"));
  addApiFlags(asService(addTlsFlags(addListenFlags(command)), "SUBQL_QUERY")).action(() =>
    untilStopped((signal) => serve(command, signal)),
  );
}

async function serve(command: Command, signal: AbortSignal): Promise<void> {
  const options = await readOptions(command);
  const [{ startQueryService }, { log }] = await Promise.all([
    import("../../query/service.js"),
    import("../../common/log.js"),
  ]);
  const service = await startQueryService(options);
  log.info(`The API is at ${service.url}, and the status page at ${service.url}/status`);
  if (!signal.aborted) await once(signal, "abort");
  await service.close();
}

async function readOptions(command: Command): Promise<QueryServiceOptions> {
  const flags = command.opts<QueryFlags>();
  const schema = flags.name ?? flags.dbSchema;
  if (!schema) {
    throw new ChainloomError(
      "bad-setting",
      "Say which schema to serve: give --name what the nodes have as --db-schema.",
    );
  }
  const { postgresTarget } = await import("../../database/target.js");
  return {
    ...apiSettings(flags),
    target: postgresTarget(withReadHost(process.env), tlsFiles(flags)),
    schema,
    host: flags.host,
    port: process.env.PORT ? readPort(process.env.PORT) : flags.port,
  };
}

function readPort(text: string): number {
  if (/^\s*\d+\s*$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new ChainloomError("bad-setting", "PORT is not valid. Write a whole number from 0 to 65535.");
}

/** `DB_HOST_READ` names a replica, in place of the host of `DB_HOST` or `DATABASE_URL`. */
function withReadHost(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  if (!env.DB_HOST_READ) return env;
  const url = URL.parse(env.DATABASE_URL ?? "");
  url?.searchParams.set("host", env.DB_HOST_READ);
  return { ...env, DB_HOST: env.DB_HOST_READ, DATABASE_URL: url?.href ?? env.DATABASE_URL };
}
