import { once } from "node:events";
import type { Command, Option } from "commander";
import { ChainloomError } from "../../common/errors.js";
import type { QueryServiceOptions } from "../../query/service.js";
import { DEFAULT_SETTINGS, LIMITS, type LimitName, type Limits } from "../../query/settings.js";
import {
  addListenFlags,
  addTlsFlags,
  asService,
  booleanFlag,
  numberFlag,
  otherSpelling,
  type TlsFlags,
  tlsFiles,
} from "../flags.js";
import { untilStopped } from "../signals.js";

interface QueryFlags extends TlsFlags {
  name?: string;
  dbSchema?: string;
  host: string;
  port?: number;
  playground: boolean;
  subscription: boolean;
  aggregate: boolean;
  unsafe?: boolean;
  queryExplain?: boolean;
  slKeepAliveInterval: number;
}

const LARGEST_LIMIT = 2 ** 31 - 1;
const MAY_BE_ZERO: LimitName[] = ["maxDepth", "maxAliases", "maxQueue"];

const limitFlags = (Object.keys(LIMITS) as LimitName[]).map((name): [LimitName, Option] => {
  const { flag, bounds, default: fallback } = LIMITS[name];
  const least = MAY_BE_ZERO.includes(name) ? 0 : 1;
  return [name, numberFlag(`${flag} <number>`, `most ${bounds}`, least, LARGEST_LIMIT).default(fallback)];
});

export function registerQuery(program: Command): void {
  const command = program
    .command("query")
    .description("serve a schema's GraphQL API")
    .option("-n, --name <schema>", "PostgreSQL schema to serve, as given to the nodes with --db-schema")
    .addOption(otherSpelling("--db-schema <schema>"));
  addListenFlags(command)
    .addOption(booleanFlag("--playground", "show GraphiQL to browsers").default(true))
    .addOption(booleanFlag("--subscription", "offer subscriptions").default(true))
    .addOption(booleanFlag("--aggregate", "offer aggregates").default(true))
    .addOption(booleanFlag("--unsafe", "give a list without first or last all of its rows"))
    .addOption(booleanFlag("--query-explain", "log the SQL of each new plan"))
    .addOption(
      numberFlag("--sl-keep-alive-interval <ms>", "how often a WebSocket is pinged", 1, LARGEST_LIMIT).default(
        DEFAULT_SETTINGS.keepAliveMs,
      ),
    );
  for (const [, option] of limitFlags) command.addOption(option);
  asService(addTlsFlags(command), "SUBQL_QUERY").action(() => untilStopped((signal) => serve(command, signal)));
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
  const limits = limitFlags.map(([name, option]) => [name, command.getOptionValue(option.attributeName())]);
  return {
    ...(Object.fromEntries(limits) as Limits),
    target: postgresTarget(withReadHost(process.env), tlsFiles(flags)),
    schema,
    host: flags.host,
    port: process.env.PORT ? readPort(process.env.PORT) : flags.port,
    playground: flags.playground,
    subscriptions: flags.subscription,
    aggregates: flags.aggregate,
    unsafe: flags.unsafe,
    explain: flags.queryExplain,
    keepAliveMs: flags.slKeepAliveInterval,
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
