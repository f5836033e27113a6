import type { Command } from "commander";
import { ChainloomError } from "../../common/errors.js";
import type { ChainFlags } from "../../tooling/multi-chain/generate.js";
import { listFlag, numberFlag, otherSpelling } from "../flags.js";
import { printOutcome } from "../printing.js";

interface AddFlags extends ChainFlags {
  file?: string;
  multichain?: string;
  chainManifestFile?: string;
  chainManifestPath?: string;
  networkEndpoint?: string;
}

export function registerMultiChainAdd(program: Command): void {
  program
    .command("multi-chain:add")
    .description("add a chain to the project, and its node to docker-compose.yml")
    .argument("[location]", "the project's folder or multi-chain manifest (default: the current folder)")
    .option("-f, --file <path>", "the same as the location")
    .option("-c, --chain-manifest-file <path>", "the chain's manifest, which is generated if it does not exist")
    .option("--chain-id <id>", "for a new manifest: the chain's id or name (default: looked up by the file's name)")
    .option("--endpoint <url>", "for a new manifest: its endpoint (default: the chain's public one)")
    .addOption(listFlag("--address <address>", "for a new manifest: its contracts, in the order of the first chain's"))
    .addOption(
      numberFlag(
        "--start-block <height>",
        "for a new manifest: the first block; -100 is that far behind the head",
        -1e15,
      ),
    )
    .addOption(otherSpelling("--multichain <path>"))
    .addOption(otherSpelling("--chain-manifest-path <path>"))
    .addOption(otherSpelling("--network-endpoint <url>"))
    .action(async (location: string | undefined, flags: AddFlags) => {
      const chainPath = flags.chainManifestFile ?? flags.chainManifestPath;
      if (!chainPath)
        throw new ChainloomError("bad-setting", "Name the chain's manifest, such as -c project-base.yaml.");
      const { addChain } = await import("../../tooling/multi-chain/add.js");
      const outcome = await addChain(flags.file ?? flags.multichain ?? location ?? ".", chainPath, {
        ...flags,
        endpoint: flags.endpoint ?? flags.networkEndpoint,
      });
      await printOutcome(outcome, "The chain is already in the project. Nothing was changed.");
    });
}
