import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect, types } from "node:util";
import { causesOf, messageOf } from "../common/errors.js";

const MAP_COMMENT = "//# sourceMappingURL=";
/** Where Chainloom's own code is. Its frames tell a handler's author nothing. */
const OWN_FOLDER = fileURLToPath(new URL("..", import.meta.url));

/** Maps an error's stack to a bundle's sources. The source map is read only once an error has been thrown. */
export class StackMapper {
  readonly #file: string;
  readonly #mapAddress: string | undefined;
  #map: SourceMap | undefined;

  constructor(file: string, code: string) {
    this.#file = file;
    const at = code.lastIndexOf(MAP_COMMENT);
    this.#mapAddress = at < 0 ? undefined : code.slice(at + MAP_COMMENT.length).trimEnd();
  }

  describe(error: unknown): string {
    return [error, ...causesOf(error)].map((each) => this.#describeOne(each)).join("\nCaused by: ");
  }

  #describeOne(error: unknown): string {
    // Node's failure to connect to any address of a host has no message of its own.
    if (error instanceof AggregateError && !error.message) return messageOf(error);
    if (!types.isNativeError(error) && !(error instanceof Error)) return inspect(error);
    const lines = (error.stack ?? String(error)).split("\n").filter((line) => !this.#isOwnFrame(line));
    return lines.map((line) => this.#mapFrame(line)).join("\n");
  }

  #isOwnFrame(line: string): boolean {
    if (!/^\s+at /.test(line) || line.includes(this.#file)) return false;
    return line.includes(OWN_FOLDER) || /[( ]node:/.test(line);
  }

  #mapFrame(line: string): string {
    const start = line.indexOf(`${this.#file}:`);
    const place = start < 0 ? null : /^:(\d+):(\d+)/.exec(line.slice(start + this.#file.length));
    if (!place) return line;
    const entry = this.#readMap()?.findEntry(Number(place[1]) - 1, Number(place[2]) - 1);
    if (!entry || !("originalSource" in entry) || !entry.originalSource) return line;
    const origin = `${this.#pathOf(entry.originalSource)}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
    return line.slice(0, start) + origin + line.slice(start + this.#file.length + place[0].length);
  }

  #pathOf(source: string): string {
    const fromWebpack = /^webpack:\/\/.*?\/(\.\.?\/.*)/.exec(source);
    return fromWebpack ? fromWebpack[1] : resolve(dirname(this.#file), source);
  }

  /** A missing or damaged map must not hide the error that it was wanted for. */
  #readMap(): SourceMap | undefined {
    const address = this.#mapAddress;
    if (this.#map || !address) return this.#map;
    try {
      const json = address.startsWith("data:")
        ? Buffer.from(address.slice(address.indexOf(",") + 1), "base64")
        : readFileSync(resolve(dirname(this.#file), address));
      this.#map = new SourceMap(JSON.parse(json.toString()));
    } catch {
      return undefined;
    }
    return this.#map;
  }
}
