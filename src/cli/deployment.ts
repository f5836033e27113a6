import { createInterface } from "node:readline/promises";
import { ChainloomError } from "../common/errors.js";
import { stateFolder } from "../service/settings.js";
import { fetchDeployment } from "../tooling/ipfs/deployment.js";
import type { IndexingFlags } from "./node-flags.js";

/** Fetches a deployment, once the user has agreed to run its code. Returns the path of its manifest. */
export async function openDeployment(reference: string, { ipfs, trustDeployment }: IndexingFlags): Promise<string> {
  const risk = `The code and SQL of ${reference} would run with all the rights of this process and its database role.`;
  if (!trustDeployment && !(await agrees(`${risk}\nDo you trust it? [y/N] `))) {
    throw new ChainloomError("not-trusted", `${risk} Nothing was run. If you trust it, add --trust-deployment.`);
  }
  return fetchDeployment(reference, { ipfsUrl: ipfs, folder: stateFolder(process.cwd(), "deployments") });
}

async function agrees(question: string): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => prompt.once("close", () => resolve("")));
  const answer = await Promise.race([prompt.question(question).catch(() => ""), closed]);
  prompt.close();
  return /^y(es)?$/i.test(answer.trim());
}
