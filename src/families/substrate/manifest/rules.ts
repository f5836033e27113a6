import type { ManifestRules, SourceFingerprint, WrittenHandler } from "../../../chain/manifest.js";
import { check } from "../../../project/checking/check.js";
import { readBlockFilter } from "../../../project/checking/schedule.js";
import { plainArgs } from "../../../project/processor.js";
import { fileAt, type Manifest, refuseAt } from "../../../project/reading/data.js";
import { SubstrateDatasourceKind, SubstrateHandlerKind } from "../public.js";
import { filterShapes, type NetworkKeys, shape } from "./shape.js";
import type { SubstrateHandler, SubstrateManifest, SubstrateSource } from "./types.js";

async function readHandler(written: WrittenHandler, manifest: Manifest): Promise<SubstrateHandler> {
  const { key, name, kind, hasFilter } = written;
  const path = [...written.path, "filter"];
  const ends = (range: (number | null)[] | undefined): Pick<SubstrateHandler, "specVersion"> =>
    range ? { specVersion: [range[0], range[1]] } : {};
  if (kind === SubstrateHandlerKind.Block) {
    const filter = hasFilter ? check(filterShapes[kind], manifest, path) : {};
    return { key, name, ...(await readBlockFilter(filter, manifest, path)), ...ends(filter.specVersion) };
  }
  const isCall = kind === SubstrateHandlerKind.Call;
  const filterShape = filterShapes[isCall ? SubstrateHandlerKind.Call : SubstrateHandlerKind.Event];
  const { specVersion, ...filter } = hasFilter ? check(filterShape, manifest, path) : {};
  return { key, name, kind: isCall ? "call" : "event", ...filter, ...ends(specVersion) };
}

function fingerprint({ handlers }: SubstrateSource): SourceFingerprint {
  const keys = ["module", "method", "success", "isSigned", "modulo", "cron", "specVersion"];
  return { handlers: handlers.map((each) => `${each.kind} ${each.name} ${JSON.stringify(each, keys)}`), decoding: [] };
}

export const rules: ManifestRules<SubstrateManifest, object, NetworkKeys> = {
  shape,
  scriptExports: { SubstrateDatasourceKind, SubstrateHandlerKind },
  async readNetwork({ chaintypes }, manifest) {
    const path = ["network", "chaintypes", "file"];
    if (chaintypes && !/\.(json|ya?ml|c?js)$/i.test(chaintypes.file)) {
      refuseAt(
        manifest,
        path,
        "Expected JSON, YAML or JavaScript. For TypeScript, name what it is built into, in dist/.",
      );
    }
    return chaintypes ? { chainTypesFile: fileAt(manifest, path) } : {};
  },
  async readSource({ manifest, common, handlers: written }) {
    const handlers: SubstrateHandler[] = [];
    for (const handler of written) handlers.push(await readHandler(handler, manifest));
    return { ...common, handlers };
  },
  readSourceArgs: (_template, args) => plainArgs(args),
  fingerprint,
};
