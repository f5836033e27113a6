// `fork`, `promote` and `adopt`.

import { ChainloomError, codeOf } from "../common/errors.js";
import { shellWord } from "../common/shell.js";
import { readLayout } from "../database/layout.js";
import { resolveName } from "../database/promotions.js";
import type { Project } from "../project/manifest.js";
import { adopt as adoptSchema } from "../release/adopt/adopt.js";
import { chainOpener } from "../release/chain-blocks.js";
import { fork as forkSchema } from "../release/fork.js";
import { promote as promoteSchema } from "../release/promote.js";
import type { CopyOptions, CopyResult } from "../release/types.js";
import { schemaRequest } from "../service/chain-group.js";
import type { IndexingFlags } from "./node-flags.js";
import { projectLoader, schemaName } from "./open-project.js";
import { findSubject, inDatabase, subjectOf } from "./run-maintenance.js";
import { print, setFooter } from "./terminal.js";

const REPEAT_MS = 5000;

export interface ReleaseFlags extends IndexingFlags {
  into?: string;
  ifMissing?: boolean;
  targetHeight?: number;
  targetTime?: number;
  chainId?: string;
  default?: string[];
  as?: string;
  wait?: boolean;
  force?: boolean;
  fromSchema?: string;
  leave?: string[];
  keepOverlaps?: boolean;
}

function required(value: string | undefined, advice: string): string {
  if (value) return value;
  throw new ChainloomError("bad-setting", advice);
}

export async function fork(flags: ReleaseFlags): Promise<void> {
  const into = required(flags.into, "Name the new schema with --into.");
  if (flags.chainId !== undefined && flags.targetHeight === undefined) {
    throw new ChainloomError("bad-setting", "--chain-id says whose block --targetHeight is. Give both, or neither.");
  }
  const defaults = new Map(flags.default?.map(readDefault));
  const project = await (await projectLoader(flags, { endpointsOptional: true }))().catch((error: unknown) => {
    if (flags.subquery || !flags.dbSchema || codeOf(error) !== "no-project") throw error;
    return undefined;
  });
  const subject = subjectOf(flags, project);
  await inDatabase(flags, subject, async (connection) => {
    const from = await resolveName(connection, subject.schema);
    const { targetHeight: height, targetTime: timeMs, chainId } = flags;
    const options = { from, into, height, timeMs, chainId, defaults, folder: subject.folder, openChain: chainOpener() };
    await copying(options, (onProgress) =>
      forkSchema(connection, { ...options, project: project && requestOf(project, flags), onProgress }),
    ).catch(async (error: unknown) => {
      if (!flags.ifMissing || codeOf(error) !== "schema-exists" || !(await readLayout(connection, into))) throw error;
      print(`"${into}" exists already.\n`);
    });
  });
}

export async function adopt(flags: ReleaseFlags): Promise<void> {
  const from = required(
    flags.fromSchema,
    "Name SubQuery's schema with --from-schema, and the new one with --db-schema.",
  );
  const project = await (await projectLoader(flags))();
  const into = schemaName(flags, project.root);
  if (into === from)
    throw new ChainloomError("bad-setting", `"${from}" is only read. Name a new schema with --db-schema.`);
  const { leave, keepOverlaps, blockConfirmations } = flags;
  const options = {
    from,
    into,
    leave,
    keepOverlaps,
    project: requestOf(project, flags),
    openChain: chainOpener(blockConfirmations),
  };
  // SubQuery has no embedded database.
  await inDatabase(flags, {}, (connection) =>
    copying(options, (onProgress) => adoptSchema(connection, { ...options, onProgress })),
  );
}

export async function promote(flags: ReleaseFlags): Promise<void> {
  const name = required(flags.as, "Give the stable name with --as, such as --as=live.");
  // A project that does not load is no reason to hold up a promotion, least of all the way back.
  const subject = await findSubject(flags).catch(() => findSubject(flags, false));
  const chainIds = subject.chains.map(({ chainId }) => chainId);
  await inDatabase(flags, subject, async (connection) => {
    const schema = await resolveName(connection, subject.schema);
    const { wait, force } = flags;
    const previous = await showing((show) =>
      promoteSchema(connection, {
        schema,
        name,
        chainIds,
        wait,
        force,
        onWaiting: (reason) => show(`Waiting. ${reason}`),
      }),
    );
    print(`"${name}" now stands for "${schema}".\n`);
    if (previous === undefined) print(`Serve it with: chainloom query ${shellWord(`--name=${name}`)}\n`);
    else if (previous !== schema)
      print(`To go back: chainloom promote ${shellWord(`--db-schema=${previous}`)} ${shellWord(`--as=${name}`)}\n`);
  });
}

function readDefault(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  return [required(name, "Write --default as Entity.field=value.").trim(), value];
}

function requestOf(project: Project, { multiChain = false }: ReleaseFlags): ReturnType<typeof schemaRequest> {
  return schemaRequest(project, { schema: "", multiChain });
}

async function copying(
  { from, into }: CopyOptions,
  copy: (onProgress: CopyOptions["onProgress"]) => Promise<CopyResult>,
): Promise<void> {
  const { heights, notes } = await showing((show) =>
    copy((share, activity) => show(`${Math.floor(share * 100)}%: ${activity}`)),
  );
  const places = [...heights].map(([chainId, height]) => `chain ${chainId} at block ${height}`);
  const next = `Start the project on it with ${shellWord(`--db-schema=${into}`)}.`;
  print([`Copied "${from}" into "${into}", with ${places.join(" and ")}.`, ...notes, next, ""].join("\n"));
}

/** Shows the newest line below the output at a terminal. Elsewhere it prints the first, and then one every few seconds. */
async function showing<Result>(work: (show: (line: string) => void) => Promise<Result>): Promise<Result> {
  let newest: string | undefined;
  const timer = setInterval(() => newest && !process.stdout.isTTY && print(`${newest}\n`), REPEAT_MS);
  try {
    return await work((line) => {
      if (newest === undefined) print(`${line}\n`);
      else if (process.stdout.isTTY) setFooter([line]);
      newest = line;
    });
  } finally {
    clearInterval(timer);
    setFooter([]);
  }
}
