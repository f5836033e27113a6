// The manifest's handlers, each joined to its code and to what is counted about it.

import {
  type ChainManifest,
  type DataSource,
  type Handler,
  isBlockHandler,
  type Source,
  sourcesOf,
  type Template,
} from "../project/manifest.js";
import { Bundle } from "./bundle.js";
import { addCursor, CronCursor, type CronState, stateOf } from "./cron.js";
import { RunningProcessor } from "./custom-sources.js";

/** After this many calls of a handler, one call in this many is timed. */
const TIMING_SAMPLE = 64;

export interface HandlerTiming {
  calls: number;
  /** Estimated from a sample of the calls. */
  seconds: number;
  /** Items that matched, but were not delivered because they did not decode. */
  skipped?: number;
}

export class BoundHandler<Spec extends Handler = Handler> {
  readonly spec: Spec;
  readonly bundle: Bundle;
  readonly cron: CronCursor | undefined;
  calls = 0;
  /** Items that were not delivered because they did not decode. */
  skipped = 0;
  readonly #processor: RunningProcessor | undefined;
  #code: unknown;
  #exports: Record<string, unknown> = {};
  #timedCalls = 0;
  #timedMs = 0;

  constructor(spec: Spec, bundle: Bundle, owner: DataSource | Template, processor?: RunningProcessor) {
    this.#processor = processor;
    this.spec = spec;
    this.bundle = bundle;
    // As in SubQuery, a template's block handler ignores its cron.
    if (isBlockHandler(spec) && spec.cron && "startBlock" in owner) {
      this.cron = new CronCursor(spec.cron, owner.startBlock, spec.key);
    }
  }

  bind(exports: Record<string, unknown>): void {
    this.#exports = exports;
    this.#code = exports[this.spec.name];
  }

  /** Why the handler cannot be called, if so. */
  get problem(): string | undefined {
    if (typeof this.#code === "function") return undefined;
    const offered = Object.keys(this.#exports).filter((name) => typeof this.#exports[name] === "function");
    return (
      `The manifest names the handler "${this.spec.name}", but ${this.bundle.file} does not export it (it exports ` +
      `${offered.join(", ") || "no function"}). Export it from the mapping's index.ts and run "chainloom build".`
    );
  }

  call(argument: object): unknown {
    const processor = this.#processor;
    if (!processor || !this.spec.custom) return this.#callCode(argument);
    return processor.run(this.spec.custom, argument, (transformed) => this.#callCode(transformed));
  }

  #callCode(argument: object): unknown {
    if (typeof this.#code !== "function") throw new Error(this.problem);
    this.calls++;
    return this.#code.call(this.#exports, argument);
  }

  /** Whether the next call is one to time. */
  get sampled(): boolean {
    return this.calls < TIMING_SAMPLE || this.calls % TIMING_SAMPLE === 0;
  }

  /** Each timed call stands for all of those since the last one. */
  addSample(ms: number): void {
    this.#timedMs += ms * (this.calls - this.#timedCalls);
    this.#timedCalls = this.calls;
  }

  get seconds(): number {
    return this.#timedMs / 1000;
  }
}

export class Handlers {
  readonly #byOwner = new Map<Source, BoundHandler[]>();
  readonly #bundles = new Map<string, Bundle>();
  readonly #all: BoundHandler[];
  readonly processors = new Map<Source, RunningProcessor>();
  /** The cron cursors, by names that stay the same when the manifest gains handlers. */
  readonly cursors = new Map<string, CronCursor>();

  constructor(manifest: ChainManifest, env: Record<string, string>) {
    for (const owner of sourcesOf([manifest])) {
      const bundle = this.#bundles.get(owner.mappingFile) ?? new Bundle(owner.mappingFile, env);
      this.#bundles.set(bundle.file, bundle);
      if (owner.custom) this.processors.set(owner, new RunningProcessor(owner.custom, !("startBlock" in owner)));
      this.#byOwner.set(
        owner,
        owner.handlers.map((spec) => new BoundHandler(spec, bundle, owner, this.processors.get(owner))),
      );
    }
    this.#all = [...this.#byOwner.values()].flat();
    for (const { spec, cron } of this.#all) if (cron && isBlockHandler(spec)) addCursor(this.cursors, spec, cron);
  }

  of<Owner extends Source>(owner: Owner): BoundHandler<Owner["handlers"][number]>[] {
    return this.#byOwner.get(owner) ?? [];
  }

  /** Evaluates every bundle afresh. */
  load(state: CronState): void {
    for (const bundle of this.#bundles.values()) {
      const exports = bundle.evaluate();
      for (const handler of this.#all) if (handler.bundle === bundle) handler.bind(exports);
    }
    for (const [name, cursor] of this.cursors) cursor.position = state.cron?.[name];
  }

  problems(): Set<string> {
    return new Set(this.#all.flatMap(({ problem }) => problem ?? []));
  }

  state(): CronState {
    return stateOf(this.cursors);
  }

  timings(): Record<string, HandlerTiming> {
    const timings = new Map<string, HandlerTiming>();
    for (const { spec, calls, seconds, skipped } of this.#all) {
      const sum = timings.get(spec.name);
      timings.set(spec.name, {
        calls: calls + (sum?.calls ?? 0),
        seconds: seconds + (sum?.seconds ?? 0),
        skipped: skipped + (sum?.skipped ?? 0),
      });
    }
    return Object.fromEntries(timings);
  }
}
