// A source with a `processor` is read as one of the family's own, with the handlers that its processor builds on.

import { existsSync } from "node:fs";
import { messageOf } from "../../common/errors.js";
import type { CustomSource, Handler } from "../manifest.js";
import { assetTexts, handlerProcessorOf, loadProcessor, type Processor, processorInput } from "../processor.js";
import {
  type Entry,
  entriesOf,
  fileAt,
  isTable,
  listOf,
  type Manifest,
  type ManifestTable,
  type Path,
  refuseAt,
  valueAt,
  without,
  withValue,
} from "../reading/data.js";
import { choices } from "../spelling.js";
import { shownPath } from "../text-file.js";
import { check } from "./check.js";
import { customSourceShape } from "./shape.js";

export interface CustomPart {
  custom: CustomSource;
  /** For each of the handlers that the source is read with. */
  handlers: NonNullable<Handler["custom"]>[];
}

/** The manifest with ordinary sources only, and what they leave out, by paths such as "dataSources,0". */
export function withBaseSources(
  manifest: Manifest,
  baseKind: string,
): { base: Manifest; parts: Map<string, CustomPart> } {
  const parts = new Map<string, CustomPart>();
  let { data } = manifest;
  for (const key of ["dataSources", "templates"]) {
    const sources = valueAt(data, key);
    if (!Array.isArray(sources) || !sources.some((source) => valueAt(source, "processor"))) continue;
    const entries = entriesOf(sources).map(([at, source, origin]): Entry => {
      if (!isTable(source) || !valueAt(source, "processor")) return [at, source, origin];
      const path = [key, Number(at)];
      const { part, handlers } = readCustomSource(manifest, path);
      parts.set(String(path), part);
      const mapping = withValue(valueAt(source, "mapping") as ManifestTable, "handlers", listOf(handlers));
      const plain = without(source, "processor", "assets", "options");
      return [at, withValue(withValue(plain, "kind", baseKind), "mapping", mapping), origin];
    });
    data = withValue(data, key, listOf(entries));
  }
  return { base: { ...manifest, data }, parts };
}

function readCustomSource(manifest: Manifest, path: Path): { part: CustomPart; handlers: Entry[] } {
  const written = check(customSourceShape, manifest, path);
  function running<Result>(where: Path, problem: string, run: () => Result): Result {
    try {
      return run();
    } catch (error) {
      return refuseAt(manifest, [...path, ...where], `${problem}\n${messageOf(error)}`);
    }
  }
  const file = fileAt(manifest, [...path, "processor", "file"]);
  if (!existsSync(file)) {
    refuseAt(
      manifest,
      [...path, "processor", "file"],
      `${shownPath(file)} does not exist. Install the project's packages, or correct the path.`,
    );
  }
  const processor: Processor = running(
    ["processor", "file"],
    "The processor failed to load. Check that this is its bundle.",
    () => loadProcessor(file),
  );
  if (written.kind !== processor.kind)
    refuseAt(manifest, [...path, "kind"], `The processor is for "${processor.kind}". Write that here.`);
  const assets = Object.keys(written.assets ?? {}).map((name) => [
    name,
    fileAt(manifest, [...path, "assets", name, "file"]),
  ]);
  const custom: CustomSource = {
    file,
    assets: Object.fromEntries(assets),
    written: JSON.parse(JSON.stringify(written)),
  };

  const part: CustomPart = { custom, handlers: [] };
  const handlers = entriesOf(valueAt(manifest.data, ...path, "mapping", "handlers")).flatMap(
    ([at, handler, origin]) => {
      const where = ["mapping", "handlers", Number(at)];
      const { kind, filter } = written.mapping.handlers[Number(at)];
      const kinds = Object.keys(processor.handlerProcessors);
      if (!kinds.includes(kind))
        refuseAt(manifest, [...path, ...where, "kind"], `The processor has no such handler. ${choices(kind, kinds)}`);
      const handlerProcessor = handlerProcessorOf(processor, kind);
      running([...where, "filter"], "The processor refuses this filter. Correct it.", () =>
        handlerProcessor.filterValidator?.(filter),
      );
      const baseFilters = [handlerProcessor.baseFilter].flat();
      return (baseFilters.length > 0 ? baseFilters : [undefined]).map((baseFilter): Entry => {
        part.handlers.push({ kind, position: Number(at), ...(filter !== undefined && { filter }) });
        return [
          at,
          withValue(
            withValue(handler as ManifestTable, "kind", handlerProcessor.baseHandlerKind),
            "filter",
            baseFilter,
          ),
          origin,
        ];
      });
    },
  );
  const texts = assetTexts(custom);
  running(["processor"], "The processor refuses this source. Correct its options or assets.", () =>
    processor.validate?.(processorInput(custom), texts),
  );
  return { part, handlers };
}
