import { type Command, InvalidArgumentError, Option } from "commander";
import { booleanFlag, listFlag, numberFlag } from "../flags.js";
import { addEndpointFlags, addProjectFlags } from "../node-flags.js";
import type { ReleaseFlags } from "../run-release.js";

/** Anything smaller would be a time in seconds, or one before there were chains. */
const MIN_TIME_MS = 1e11;

function parseTime(given: string): number {
  const text = given.trim().toUpperCase();
  const [, day, clock = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:[\d:.]+) ?(Z|[+-]\d\d:?\d\d)?)?$/.exec(text) ?? [];
  const isRealDay = day !== undefined && new Date(day).getUTCDate() === Number(day.slice(-2));
  const time = isRealDay ? Date.parse(`${day}T${clock}${zone}`) : /^\d{1,15}$/.test(text) ? Number(text) : Number.NaN;
  if (time >= MIN_TIME_MS) return time;
  throw new InvalidArgumentError("Write a time such as 2025-06-01T12:00:00Z, or Unix milliseconds.");
}

export function registerRelease(program: Command): void {
  function add(name: "fork" | "promote" | "adopt", description: string): Command {
    // A flag that is passed over would copy or promote the wrong thing.
    return addProjectFlags(program.command(name), { destroys: true })
      .description(description)
      .action(async (flags: ReleaseFlags) => {
        const run = await import("../run-release.js");
        await run[name](flags);
      });
  }
  addEndpointFlags(add("fork", "copy a schema as of a block or a time, for the project on disk to run on"))
    .option("--into <name>", "the new schema")
    .addOption(
      numberFlag("--targetHeight <height>", "the last block to keep (default: the latest that the project fits)"),
    )
    .addOption(booleanFlag("--if-missing", "do nothing, and succeed, if --into is a deployment already"))
    .option("--chain-id <id>", "the chain of --targetHeight, where there are several")
    .addOption(
      new Option("--targetTime <time>", "keep the blocks up to this time: ISO 8601, or Unix ms")
        .argParser(parseTime)
        .conflicts(["targetHeight", "chainId"]),
    )
    .addOption(listFlag("--default <Entity.field=value>", "the value for stored rows that have none; may be repeated"));
  add("promote", "point a stable name at a schema that has caught up")
    .option("--as <name>", "the name, which query services and SQL clients use")
    .addOption(booleanFlag("--wait", "wait until the schema has caught up"))
    .addOption(booleanFlag("--force", "promote it even if it has not"));
  addEndpointFlags(add("adopt", "copy what SubQuery has indexed into --db-schema, to go on from its checkpoint"))
    .option("--from-schema <name>", "SubQuery's schema, which is only read")
    .addOption(listFlag("--leave <table[.column]>", "what the project has nothing for, to go without; may be repeated"))
    .addOption(
      booleanFlag(
        "--keep-overlaps",
        "take rows that SubQuery left with two versions at once, and do not index them again",
      ),
    )
    .addOption(numberFlag("--block-confirmations <blocks>", "depth of finality where the chain does not tell it"));
}
