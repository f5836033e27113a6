// Accepts a command line as SubQuery's compose files write it.

import type { Command, Option } from "commander";
import { folded } from "../project/spelling.js";

const DEFAULT_COMMAND = "node";
const PROGRAM_FLAGS = ["-h", "--help", "-V", "--version"];
/** SubQuery's node takes these after its flags as well. */
const NODE_SUBCOMMANDS = ["test", "reindex", "force-clean"];

/** `db-schema`, `dbSchema` and `DB_SCHEMA` all name one option. */
export function findOption(command: Command, name: string): Option | undefined {
  return command.options.find((option) => folded(option.name()) === folded(name));
}

export function normalizeArguments(program: Command, given: string[]): string[] {
  const words = withoutBlank(given);
  if (words.length === 0 || PROGRAM_FLAGS.includes(words[0])) return words;
  const nodeWords = words[0] === DEFAULT_COMMAND ? withoutBlank(words.slice(1)) : words[0].startsWith("-") && words;
  const [name, ...rest] = nodeWords ? withCommandFirst(nodeWords) : words;
  const command = program.commands.find((candidate) => candidate.name() === name);
  if (!command) return [name, ...rest];
  // As with codegen and build, the project may be given without -f.
  if (findOption(command, "subquery") && /^[^-]/.test(rest[0] ?? "")) rest.unshift("-f");
  const subcommand = command.commands.find((candidate) => candidate.name() === rest[0]);
  return [name, ...rest.flatMap((word) => respell(subcommand ?? command, word))];
}

/** Compose files pass an empty word where no subcommand is set. */
function withoutBlank(words: string[]): string[] {
  return words[0] === "" ? words.slice(1) : words;
}

function withCommandFirst(words: string[]): string[] {
  const isValue = (index: number): boolean => /^-[^=]*$/.test(words[index - 1] ?? "");
  const position = words.findIndex((word, index) => NODE_SUBCOMMANDS.includes(word) && !isValue(index));
  return position < 0 ? [DEFAULT_COMMAND, ...words] : [words[position], ...words.toSpliced(position, 1)];
}

function respell(command: Command, word: string): string[] {
  const short = /^(-\w)=(.*)$/s.exec(word);
  if (short) return [short[1], short[2]];
  const long = /^--([\w-]+)(=.*)?$/s.exec(word);
  if (!long) return [word];
  const [, name, value = ""] = long;
  const option = findOption(command, name);
  if (option) return [`${option.long}${value}`];
  const negated = name.startsWith("no-") && !value ? findOption(command, name.slice("no-".length)) : undefined;
  return [negated?.optional ? `${negated.long}=false` : word];
}
