import { resolve } from "node:path";
import type { Command } from "commander";
import { ChainloomError } from "../../common/errors.js";
import { FAMILIES } from "../../families/index.js";
import type { InitOptions } from "../../tooling/init/init.js";
import { choiceFlag, listFlag } from "../flags.js";
import { printOutcome } from "../printing.js";

interface InitFlags extends Pick<InitOptions, "template" | "multiChain" | "author"> {
  location?: string;
  network?: string[];
  chainId?: string[];
  endpoint?: string[];
  address?: string[];
  startBlock?: string[];
  yes?: boolean;
}

type Answers = Pick<InitOptions, "networks" | "endpoints" | "addresses"> & { name?: string };

export function registerInit(program: Command): void {
  program
    .command("init")
    .description("make a new project, for one chain or several")
    .argument("[name]", "the project's folder (default: the current folder)")
    .addOption(listFlag("--network <names>", "chains by name or id, with commas between (default: the endpoints')"))
    .addOption(listFlag("--endpoint <url>", "one for each chain, in order (default: the chain's public one)"))
    .addOption(listFlag("--address <address>", "the token or factory, one for each chain (default: every one)"))
    .addOption(
      listFlag(
        "--start-block <height>",
        "one for each chain; -100 is that far behind the head (default: the contract's first)",
      ),
    )
    .addOption(
      choiceFlag("--template <name>", "transfers (the default), an exchange with candles, or nothing yet", [
        ...FAMILIES.flatMap(({ templates }) => templates),
        "empty",
      ]),
    )
    .option("--multi-chain", "lay out even one chain so that others can join its data later")
    .option("--location <folder>", "where to put the project's folder")
    .option("--author <name>", "for package.json")
    .option("-y, --yes", "ask nothing")
    .addOption(listFlag("--chain-id <ids>", "").hideHelp())
    .action(init);
}

function split(lists: string[] = []): string[] {
  return lists.flatMap((list) => list.split(",").map((item) => item.trim())).filter(Boolean);
}

async function init(name: string | undefined, flags: InitFlags): Promise<void> {
  const startBlocks = flags.startBlock ?? [];
  if (!startBlocks.every((height) => /^-?\d{1,15}$/.test(height))) {
    throw new ChainloomError(
      "bad-setting",
      "--start-block takes a whole number, such as 18000000, or -100 for near the head.",
    );
  }
  const networks = split([...(flags.network ?? []), ...(flags.chainId ?? [])]);
  const given = { name, networks, endpoints: flags.endpoint ?? [], addresses: split(flags.address) };
  const isInteractive = process.stdin.isTTY && !flags.yes && networks.length + given.endpoints.length === 0;
  const answers = isInteractive ? await ask(given, flags) : given;
  const folder = resolve(flags.location ?? ".", answers.name ?? ".");
  const { initProject } = await import("../../tooling/init/init.js");
  const { shownPath } = await import("../../project/text-file.js");
  const { changed, notes } = await initProject({ ...flags, ...answers, folder, startBlocks: startBlocks.map(Number) });
  const steps = [
    ...(folder === process.cwd() ? [] : [`cd ${shownPath(folder)}`]),
    ...(flags.template === "empty" ? ["chainloom import-abi --abi <file> --address <address>"] : []),
    "chainloom start",
  ];
  await printOutcome({ changed, notes: [...notes, "", "Next:", ...steps.map((step) => `  ${step}`)] }, "");
}

async function ask(given: Answers, { template }: InitFlags): Promise<Answers> {
  const { createInterface } = await import("node:readline");
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const lines = terminal[Symbol.asyncIterator]();
  async function question(text: string, fallback: string): Promise<string> {
    terminal.setPrompt(`${text}: `);
    terminal.prompt();
    const { done, value } = await lines.next();
    if (done) throw new ChainloomError("cancelled", "Cancelled. Nothing was written.");
    return value.trim() || fallback;
  }
  try {
    const name = given.name ?? (await question("Folder (this one)", "."));
    const networks = split([await question("Chains, by name or id, with commas between (ethereum)", "ethereum")]);
    const answers = { name, networks, endpoints: [] as string[], addresses: [...given.addresses] };
    for (const network of networks) {
      answers.endpoints.push(await question(`Endpoint for ${network} (its public one)`, ""));
      if (template !== "empty" && given.addresses.length === 0) {
        const kind = template === "exchange" ? "factory" : "token";
        answers.addresses.push(await question(`Address of the ${kind} on ${network} (every ${kind})`, ""));
      }
    }
    return answers;
  } finally {
    terminal.close();
  }
}
