import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { constants, Script } from "node:vm";
import { ChainloomError, messageOf } from "../common/errors.js";
import { watchedGlobals } from "./background-work.js";
import { keepingGlobals } from "./globals.js";
import { StackMapper } from "./stack.js";

type Exports = Record<string, unknown>;
type ModuleBody = (exports: Exports, require: unknown, module: object, filename: string, dirname: string) => void;

/** A CommonJS file of mapping code. It is compiled once, and can be evaluated afresh any number of times. */
export class Bundle {
  readonly file: string;
  readonly #body: ModuleBody;
  readonly #require: NodeJS.Require;
  readonly #stacks: StackMapper;

  /** The code sees `env` as its `process.env`. */
  constructor(file: string, env: Record<string, string>) {
    this.file = file;
    const code = readCode(file);
    const ownProcess = Object.create(process, { env: { value: { ...env }, enumerable: true, writable: true } });
    const require = createRequire(file);
    const ownRequire = (name: string): unknown =>
      /^(node:)?process$/.test(name) ? ownProcess : keepingGlobals(() => require(name));
    this.#require = Object.assign(ownRequire, require);
    this.#stacks = new StackMapper(file, code);
    this.#body = this.#explaining(() => compile(file, code)(ownProcess, watchedGlobals));
  }

  evaluate(): Exports {
    const module = { exports: {} };
    this.#explaining(() =>
      this.#body.call(module.exports, module.exports, this.#require, module, this.file, dirname(this.file)),
    );
    return module.exports;
  }

  /** What was thrown, with its stack mapped to the bundle's sources. */
  describe(error: unknown): string {
    return this.#stacks.describe(error);
  }

  #explaining<Result>(step: () => Result): Result {
    try {
      return step();
    } catch (error) {
      throw new ChainloomError(
        "handler-failed",
        `The mapping file ${this.file} failed to load. Fix it and run "chainloom build" again.\n${this.describe(error)}`,
      );
    }
  }
}

function readCode(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new ChainloomError(
      "mapping-missing",
      `Cannot read the mapping file ${file} (${messageOf(error)}). Run "chainloom build" first.`,
    );
  }
}

/** The globals that differ are a scope further out than the module's own, so that the code may declare their names too. */
function compile(file: string, code: string): (process: object, watched: object) => ModuleBody {
  const wrapped = `(process, { ${Object.keys(watchedGlobals)} }) => function (exports, require, module, __filename, __dirname) {\n${code}\n}`;
  return new Script(wrapped, {
    filename: file,
    lineOffset: -1,
    importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  }).runInThisContext();
}
