// From the flags of a command to its project.

import { ChainloomError } from "../common/errors.js";
import { addSecret } from "../common/secrets.js";
import { readEndpoints, registerSecrets, selectEndpoints } from "../project/checking/endpoints.js";
import { loadProject } from "../project/load.js";
import type { EndpointSettings, Project } from "../project/manifest.js";
import { defaultSchemaName } from "../service/settings.js";
import type { IndexingFlags, ProjectFlags } from "./node-flags.js";

export function deploymentId({ subquery }: ProjectFlags): string | undefined {
  return /^ipfs:\/\/([^/]+)/i.exec(subquery?.[0] ?? "")?.[1];
}

export function schemaName(flags: ProjectFlags, root: string): string {
  return flags.dbSchema ?? flags.subqueryName ?? deploymentId(flags) ?? defaultSchemaName(root);
}

/** Returns the function that reads the project as it then is on disk. */
export async function projectLoader(
  flags: IndexingFlags,
  { endpointsOptional = false } = {},
): Promise<() => Promise<Project>> {
  addSecret(flags.adminToken);
  const { networkEndpoint = [], networkEndpointConfig = [], primaryNetworkEndpoint } = flags;
  const endpoints = networkEndpoint.flatMap((url, at) =>
    endpoint("--network-endpoint", url, networkEndpointConfig[at]),
  );
  const primary = endpoint(
    "--primary-network-endpoint",
    primaryNetworkEndpoint ?? "",
    flags.primaryNetworkEndpointConfig,
  );
  const paths = [...(flags.subquery ?? [])];
  if (deploymentId(flags)) {
    const { openDeployment } = await import("./deployment.js");
    paths[0] = await openDeployment(paths[0], flags);
  }
  return async () => {
    const written = await loadProject(paths, {
      endpoints,
      envFiles: flags.envFile,
      endpointsOptional: endpointsOptional || primary.length > 0,
    });
    const hasParent = written.chains.some(({ parent }) => parent);
    const project = hasParent ? await (await import("./parents.js")).withParents(written, flags.ipfs) : written;
    if (primary.length === 0) return project;
    if (project.chains.length > 1) {
      throw new ChainloomError(
        "bad-setting",
        "--primary-network-endpoint serves one chain. Name its manifest with -f.",
      );
    }
    const [chain] = project.chains;
    const others = chain.endpoints.filter(({ url }) => primary.every((preferred) => preferred.url !== url));
    chain.endpoints = [...primary.map((settings) => ({ ...settings, primary: true })), ...others];
    return project;
  };
}

/** Checked like an endpoint in a manifest. An empty URL, as from a variable that is not set, is none. */
export function endpoint(flag: string, url: string, config = "{}"): EndpointSettings[] {
  let options: object;
  try {
    options = JSON.parse(config);
  } catch {
    // The parser's message would quote the text, which may hold a key.
    throw new ChainloomError(
      "bad-setting",
      `${flag}-config is not JSON. Write it like {"headers":{"x-api-key":"..."}}.`,
    );
  }
  const manifest = { file: flag, data: { network: { endpoint: [{ ...options, url }] } } };
  const endpoints = readEndpoints(selectEndpoints(manifest, () => true));
  endpoints.forEach(registerSecrets);
  return endpoints;
}
