// Kinds of flag that several commands share. Add one with `command.addOption(...)`.

import { type Command, InvalidArgumentError, Option } from "commander";
import { ChainloomError, messageOf } from "../common/errors.js";
import type { TlsFiles } from "../database/tls.js";
import { findOption } from "./arguments.js";
import { setUpLogging } from "./logging.js";
import { refuseTypos, unknownFlags } from "./unknown-settings.js";

const LOOPBACK = "127.0.0.1";
const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];

export function parseBoolean(text: string): boolean {
  if (/^(true|1|yes|on)$/i.test(text)) return true;
  if (/^(false|0|no|off)$/i.test(text)) return false;
  throw new InvalidArgumentError("Write true or false.");
}

/** Takes `--name`, `--name=false` and `--no-name`. `flags` has no placeholder. */
export function booleanFlag(flags: string, description: string): Option {
  return new Option(`${flags} [boolean]`, description).argParser(parseBoolean);
}

/** A whole number. `flags` has a placeholder, as in `--port <number>`. */
export function numberFlag(flags: string, description: string, least = 0, most = Number.MAX_SAFE_INTEGER): Option {
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
  return new Option(flags, description).argParser((text) => {
    const value = text.trim() === "" ? Number.NaN : Number(text);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Write a whole number ${range}.`);
  });
}

/** May be repeated, and gives an array. */
export function listFlag(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text, earlier: string[] = []) => [...earlier, text]);
}

/** One of `choices`, in any letter case. */
export function choiceFlag(flags: string, description: string, choices: string[]): Option {
  return new Option(flags, description).choices(choices).argParser((text) => {
    if (choices.includes(text.toLowerCase())) return text.toLowerCase();
    throw new InvalidArgumentError(`Write one of ${choices.join(", ")}.`);
  });
}

/** `--port`, which `portVariable` may set too, and `--host`. */
export function addListenFlags(command: Command, portVariable?: string): Command {
  const port = numberFlag("-p, --port <number>", "HTTP port", 0, 65_535);
  // Node takes an empty address, as from a variable that is set to nothing, for every interface.
  const host = new Option("--host <address>", "address to listen on").argParser((text) => text.trim() || LOOPBACK);
  return command
    .addOption(portVariable && process.env[portVariable] ? port.env(portVariable) : port)
    .addOption(host.env("CHAINLOOM_HOST").default(LOOPBACK));
}

export interface TlsFlags {
  pgCa?: string;
  pgKey?: string;
  pgCert?: string;
}

export function tlsFiles({ pgCa, pgKey, pgCert }: TlsFlags): TlsFiles {
  return { ca: pgCa, key: pgKey, cert: pgCert };
}

export function addTlsFlags(command: Command): Command {
  return command
    .option("--pg-ca <file>", "certificate authority by which PostgreSQL's certificate is verified")
    .option("--pg-key <file>", "client key for PostgreSQL")
    .option("--pg-cert <file>", "client certificate for PostgreSQL");
}

/**
 * Makes `command` take settings as SubQuery's services do, and sets up logging before its action. Each flag can be set
 * as `<envPrefix>_<FLAG>` and, if the command has `--config`, in that file. Other flags are named in one log line, or
 * refused if the command `destroys` data.
 */
export function asService(
  command: Command,
  envPrefix: "SUBQL_NODE" | "SUBQL_QUERY",
  { destroys = false } = {},
): Command {
  return command
    .addOption(choiceFlag("--log-level <level>", "least level that is logged", LOG_LEVELS).default("info"))
    .addOption(choiceFlag("--output-fmt <format>", "log format (default: colored at a terminal)", ["colored", "json"]))
    .allowUnknownOption()
    .allowExcessArguments()
    .hook("preAction", async () => {
      const unknown = unknownFlags(command);
      for (const [written, value] of Object.entries(process.env)) {
        if (!written.startsWith(`${envPrefix}_`) || !value) continue;
        const name = written.slice(envPrefix.length + 1);
        if (!fillIn(command, name, value, written)) unknown.push({ written, name, isVariable: true });
      }
      const { config } = command.opts<{ config?: string }>();
      if (config) {
        const { readOptionsFile } = await import("./options-file.js");
        for (const [name, value] of Object.entries(readOptionsFile(config))) {
          const written = `"${name}" in ${config}`;
          if (value !== null && !fillIn(command, name, value, written)) unknown.push({ written, name });
        }
      }
      refuseTypos(command, unknown, destroys);
      const log = await setUpLogging(command.opts());
      const ignored = unknown.map(({ written }) => written).join(", ");
      if (ignored) log.warn(`These settings have no meaning here and are ignored: ${ignored}`);
      const { subquery, envFile } = command.opts<{ subquery?: string[]; envFile?: string[] }>();
      await (await import("./database-variables.js")).adoptDatabaseVariables(subquery?.[0], envFile);
    });
}

/** Sets an option that nothing of higher rank has set. False if there is no such option. */
export function fillIn(command: Command, name: string, given: unknown, place: string): boolean {
  const option = findOption(command, name);
  if (!option) return false;
  const key = option.attributeName();
  if ((command.getOptionValueSource(key) ?? "default") !== "default") return true;
  const texts = [given].flat().map((item) => (typeof item === "object" ? JSON.stringify(item) : String(item)));
  const parse = option.parseArg ?? (option.isBoolean() ? parseBoolean : String);
  try {
    let value: unknown;
    for (const text of texts) value = parse(text, value);
    command.setOptionValueWithSource(key, value, "config");
  } catch (error) {
    throw new ChainloomError("bad-setting", `${place} is not valid. ${messageOf(error)}`);
  }
  return true;
}

/** Another spelling of a flag, which `--help` leaves out. */
export function otherSpelling(flags: string): Option {
  return new Option(flags).hideHelp();
}
