import type { CustomSource, Handler } from "../project/manifest.js";
import { assetTexts, handlerProcessorOf, loadProcessor, type Processor, processorInput } from "../project/processor.js";

/** Puts a custom data source's processor between its family's arguments and its handlers. */
export class RunningProcessor {
  readonly #custom: CustomSource;
  readonly #isTemplate: boolean;
  readonly #processor: Processor;
  readonly #assets: Record<string, string>;
  /** The source, or each instance of the template, by its arguments. */
  readonly #instances = new Map<string, object>();
  /** By a handler's position. It may be listed once for each base filter, and several can match one input. */
  readonly #lastInputs = new Map<number, object>();

  constructor(custom: CustomSource, isTemplate: boolean) {
    this.#custom = custom;
    this.#isTemplate = isTemplate;
    this.#processor = loadProcessor(custom.file);
    this.#assets = assetTexts(custom);
    this.reset();
  }

  reset(): void {
    this.#instances.clear();
    if (!this.#isTemplate) this.#instances.set("", processorInput(this.#custom));
  }

  /** False for a repeat. Throws if the processor refuses the arguments. */
  addInstance(args: Record<string, unknown> = {}): boolean {
    const key = JSON.stringify(args);
    if (this.#instances.has(key)) return false;
    const ds = processorInput(this.#custom, args);
    this.#processor.validate?.(ds, this.#assets);
    this.#instances.set(key, ds);
    return true;
  }

  async run(
    { kind, position, filter }: NonNullable<Handler["custom"]>,
    input: object,
    call: (argument: object) => unknown,
  ): Promise<void> {
    if (this.#lastInputs.get(position) === input) return;
    this.#lastInputs.set(position, input);
    const handlerProcessor = handlerProcessorOf(this.#processor, kind);
    const api: unknown = Reflect.get(globalThis, "unsafeApi");
    for (const ds of this.#instances.values()) {
      if (
        this.#processor.dsFilterProcessor?.(ds, api) === false ||
        !handlerProcessor.filterProcessor({ filter, input, ds })
      )
        continue;
      for (const argument of await handlerProcessor.transformer({ input, ds, filter, api, assets: this.#assets }))
        await call(argument);
    }
  }
}
