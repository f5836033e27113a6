// Settings that a command has no option for. SubQuery's files pass many, so they are ignored unless that could do harm.

import type { Command } from "commander";
import { ChainloomError } from "../common/errors.js";
import { folded, typoFor } from "../project/spelling.js";

/** The flags of SubQuery's node and query service that have no meaning here. */
const SUBQUERY_FLAGS = `allow-schema-migration batch-size block-fork-reindex csv-out-dir d debug dictionary-optimisation
  dictionary-query-size dictionary-registry dictionary-resolver dictionary-timeout disable-hot-schema enable-cache indexer
  local log-path log-rotate monitor-file-size monitor-object-max-depth monitor-out-dir network-dictionary pg-pool-acquire
  pg-pool-evict pg-pool-idle pg-pool-max pg-pool-min playground-settings poi profiler proof-of-index query-address-limit
  root scale-batch-size skip-transactions store-cache-async store-cache-target store-cache-threshold
  store-cache-upper-limit store-flush-interval store-get-cache-size subscription timestamp-field unsafe w workers`.split(
  /\s+/,
);

export interface UnknownSetting {
  /** As it was written: a flag, a variable or a key of the options file. */
  written: string;
  name: string;
  /** Other programs set variables too: Kubernetes does for each service. */
  isVariable?: boolean;
}

/** The flags that the command does not know, without their values, which may hold keys. */
export function unknownFlags(command: Command): UnknownSetting[] {
  const isFlag = (word = ""): boolean => /^--?[a-z]/i.test(word);
  const { args } = command;
  if (args.some((word, at) => word !== "" && !isFlag(word) && (!isFlag(args[at - 1]) || args[at - 1].includes("=")))) {
    const advice = `Check the spaces and quotes, or see "chainloom ${command.name()} --help".`;
    throw new ChainloomError("bad-setting", `The command line has a value that belongs to no flag. ${advice}`);
  }
  return args.filter(isFlag).map((word) => {
    const [written] = word.split("=");
    return { written, name: written.replace(/^-+(no-)?/, "") };
  });
}

/** Refuses a near miss of a real flag and, for a command that destroys data, any flag that no node has. */
export function refuseTypos(command: Command, settings: UnknownSetting[], destroys: boolean): void {
  const own = command.options.map((option) => option.name());
  // A Compose file gives a node's flags to its subcommands too.
  const node = command.parent?.commands.find((sibling) => sibling.name() === "node")?.options ?? [];
  const harmless = new Set([...SUBQUERY_FLAGS, ...node.map((option) => option.name())].map(folded));
  for (const name of own) harmless.delete(folded(name));
  for (const { written, name, isVariable } of settings) {
    if (harmless.has(folded(name))) continue;
    const meant = typoFor(name, own) ?? own.find((flag) => isShortFor(name, flag));
    if (!meant && (!destroys || isVariable)) continue;
    const advice = meant ? `Did you mean --${meant}?` : `See "chainloom ${command.name()} --help".`;
    throw new ChainloomError(
      "bad-setting",
      `${command.name()} has no setting ${written}, so it did nothing. ${advice}`,
    );
  }
}

/** As `schema` is for `db-schema`, and `target` for `targetHeight`. */
function isShortFor(name: string, flag: string): boolean {
  const [short, long] = [folded(name), folded(flag)];
  return short.length >= long.length / 2 && (long.startsWith(short) || long.endsWith(short));
}
