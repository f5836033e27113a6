// The flags of the commands that serve the API: `query`, `start` and `dev`.

import { type Command, InvalidArgumentError, Option } from "commander";
import { COST_PER_REQUEST, DEFAULT_SETTINGS, LIMITS, type LimitName, type QuerySettings } from "../query/settings.js";
import { findOption } from "./arguments.js";
import { booleanFlag, fillIn, numberFlag } from "./flags.js";

const MAX_LIMIT = 2 ** 31 - 1;
const MAY_BE_ZERO: LimitName[] = ["maxDepth", "maxAliases", "maxQueue"];
const KEYS_VARIABLE = "CHAINLOOM_API_KEYS";
const VARIABLE_PREFIX = "SUBQL_QUERY_";

/** May be repeated, and each value may be a list with commas. */
function commaListFlag(flags: string, description: string, parse = (item: string): string => item): Option {
  return new Option(flags, description).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...(text.match(/[^\s,]+/g) ?? []).map(parse),
  ]);
}

/** As a browser writes it. */
function parseOrigin(text: string): string {
  if (text === "*") return text;
  const url = URL.parse(text);
  if (url?.host && url.pathname.length <= 1 && !url.host.includes("*")) return `${url.protocol}//${url.host}`;
  throw new InvalidArgumentError("Write each origin in full and without a path, such as https://app.example.org.");
}

function limitFlag(name: LimitName): Option {
  const { flag, bounds } = LIMITS[name];
  return numberFlag(`${flag} <number>`, `most ${bounds}`, MAY_BE_ZERO.includes(name) ? 0 : 1, MAX_LIMIT);
}

function apiOptions(): [keyof QuerySettings, Option][] {
  const options: Partial<Record<keyof QuerySettings, Option>> = {
    playground: booleanFlag("--playground", "show GraphiQL to browsers"),
    subscriptions: booleanFlag("--subscription", "offer subscriptions"),
    aggregates: booleanFlag("--aggregate", "offer aggregates"),
    unsafe: booleanFlag("--unsafe", "give a list without first or last all of its rows"),
    explain: booleanFlag("--query-explain", "log the SQL of each new plan"),
    keepAliveMs: numberFlag("--sl-keep-alive-interval <ms>", "how often a WebSocket is pinged", 1, MAX_LIMIT),
    apiKeys: new Option("--api-keys <keys>", "keys that clients must send, with commas, or a file of them")
      .env(KEYS_VARIABLE)
      .argParser((text) => text.trim()),
    rateLimit: numberFlag("--rate-limit <number>", "most requests a second for each key or address", 1, MAX_LIMIT),
    rateLimitCost: numberFlag(
      "--rate-limit-cost <rows>",
      `most query cost a second for each (default: ${COST_PER_REQUEST} for each request allowed)`,
      1,
    ),
    trustedProxies: commaListFlag("--trusted-proxy <addresses>", "proxies whose X-Forwarded-For is believed"),
    corsOrigins: commaListFlag(
      "--cors-origin <origins>",
      "sites whose pages may use the API (default: all)",
      parseOrigin,
    ),
    compression: booleanFlag("--compression", "compress larger answers with Brotli or gzip"),
    metricsPort: numberFlag("--metrics-port <number>", "serve the API's /metrics on this port alone", 1, 65_535),
    namedQueriesOnly: booleanFlag("--named-queries-only", "serve only the operations in the project's graphql/ folder"),
  };
  for (const name of Object.keys(LIMITS) as LimitName[]) options[name] = limitFlag(name);
  return Object.entries(options) as [keyof QuerySettings, Option][];
}

/** Each can also be set as `SUBQL_QUERY_<FLAG>`. A flag that `command` already has stays as it is. */
export function addApiFlags(command: Command): Command {
  const added = apiOptions().filter(([, option]) => !findOption(command, option.name()));
  for (const [name, option] of added) {
    const fallback = DEFAULT_SETTINGS[name];
    command.addOption(fallback === true || typeof fallback === "number" ? option.default(fallback) : option);
  }
  return command.hook("preAction", async () => {
    for (const [variable, value] of Object.entries(process.env)) {
      const name = variable.slice(VARIABLE_PREFIX.length);
      if (value && variable.startsWith(VARIABLE_PREFIX) && added.some(([, each]) => each === findOption(command, name)))
        fillIn(command, name, value, variable);
    }
    // Keys that were passed over would leave the API open.
    const { subquery, envFile, apiKeys } = command.opts<{
      subquery?: string[];
      envFile?: string[];
      apiKeys?: string;
    }>();
    const { readProjectEnv } = await import("./database-variables.js");
    if (!apiKeys)
      command.setOptionValue("apiKeys", (await readProjectEnv(subquery?.[0], envFile))[KEYS_VARIABLE]?.trim());
  });
}

/** `flags` are those of a command that was given to `addApiFlags`. */
export function apiSettings(flags: object): Partial<QuerySettings> {
  const given = new Map(Object.entries(flags));
  const settings: Partial<QuerySettings> = Object.fromEntries(
    apiOptions().map(([name, option]) => [name, given.get(option.attributeName())]),
  );
  return settings.corsOrigins?.includes("*") ? { ...settings, corsOrigins: [] } : settings;
}
