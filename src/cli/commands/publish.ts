import type { Command } from "commander";
import { publicUrl } from "../../common/secrets.js";
import { addManifestFlags, type ManifestFlags, manifestPaths } from "../location-flags.js";
import { printWarnings } from "../printing.js";

interface PublishFlags extends ManifestFlags {
  ipfs?: string;
  output?: string;
  typeCheck: boolean;
  silent?: boolean;
}

export function registerPublish(program: Command): void {
  addManifestFlags(program.command("publish"))
    .description("build the project and pack it for IPFS, without endpoints or secrets")
    .option("--ipfs <url>", "upload to this IPFS node's API, in place of writing a CAR file")
    .option("-o, --output <file>", "the CAR file (default: deployment.car in the project)")
    .option("--no-type-check", "only bundle the handlers")
    .option("-s, --silent", "print only the CID")
    .action(async (location: string | undefined, flags: PublishFlags) => {
      const { publish } = await import("../../tooling/ipfs/publish.js");
      const { shownPath } = await import("../../project/text-file.js");
      const { cid, members, carFile, warnings } = await publish(manifestPaths(location, flags), {
        ...flags,
        envFiles: flags.envFile,
      });
      printWarnings(warnings);
      const lines = [
        ...(carFile ? [`Wrote ${shownPath(carFile)}. Load it into an IPFS node with "ipfs dag import".`] : []),
        ...(flags.ipfs ? [`Uploaded to ${publicUrl(flags.ipfs)} and pinned.`] : []),
        `Deployment: ipfs://${cid}`,
        ...members
          .filter((member) => member.cid !== cid)
          .map((member) => `  ${member.name} (chain ${member.chainId}): ipfs://${member.cid}`),
      ];
      process.stdout.write(`${flags.silent ? cid : lines.join("\n")}\n`);
    });
}
