import type { Command } from "commander";
import { ChainloomError } from "../../common/errors.js";
import { loadImportAbi } from "../../families/index.js";
import { numberFlag, otherSpelling } from "../flags.js";
import { addLocation } from "../location-flags.js";
import { printOutcome } from "../printing.js";

type ImportOptions = Parameters<Awaited<ReturnType<typeof loadImportAbi>>["importAbi"]>[1];

interface ImportFlags extends Partial<ImportOptions> {
  file?: string;
  abi?: string;
  network?: string;
  networkEndpoint?: string;
}

export function registerImportAbi(program: Command): void {
  declare(program.command("import-abi"));
  declare(program.command("codegen:import-abi", { hidden: true }));
}

function declare(command: Command): void {
  addLocation(command)
    .description("add a contract: its data source, and an entity and a handler for each event")
    .option("--abi <file>", "an ABI, or a Foundry or Hardhat artifact")
    .option("--address <address>", "the contract (default: every contract)")
    .addOption(numberFlag("--start-block <height>", "the first block to index (default: the contract's first)"))
    .option("--abi-name <name>", "what its entities' names begin with (default: the file's name)")
    .option("--events <names>", 'the events to store, with commas between, or "*"', "*")
    .option("--functions <names>", 'the functions whose calls to store, with commas between, or "*"')
    .option("--chain-id <id>", "which chain, by id or name, if the project has several")
    .option("--endpoint <url>", "where to look up the first block (default: the manifest's endpoints)")
    .addOption(otherSpelling("--abi-path <file>"))
    .addOption(otherSpelling("--network <name>"))
    .addOption(otherSpelling("--network-endpoint <url>"))
    .action(async (location: string | undefined, flags: ImportFlags) => {
      const abiPath = flags.abi ?? flags.abiPath;
      if (!abiPath)
        throw new ChainloomError("bad-setting", "Name the contract's ABI or artifact, such as --abi out/Token.json.");
      const { importAbi } = await loadImportAbi();
      const outcome = await importAbi(flags.file ?? location ?? ".", {
        ...flags,
        abiPath,
        chainId: flags.chainId ?? flags.network,
        endpoint: flags.endpoint ?? flags.networkEndpoint,
      });
      await printOutcome(outcome, "The project already stores these events of this contract. Nothing was changed.");
    });
}
