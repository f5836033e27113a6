import { readFileSync } from "node:fs";
import { parse, YAMLParseError } from "yaml";
import { ChainloomError, messageOf } from "../common/errors.js";

/** The YAML or JSON file of `--config`: option names to values. */
export function readOptionsFile(file: string): Record<string, unknown> {
  let options: unknown;
  try {
    options = parse(readFileSync(file, "utf8"), { logLevel: "error" }) ?? {};
  } catch (error) {
    // The lines after the first quote the file, which may hold a key.
    const cause = error instanceof YAMLParseError ? error.message.split(":\n")[0] : messageOf(error);
    throw new ChainloomError("bad-setting", `Cannot read the options file ${file}: ${cause}.`);
  }
  if (typeof options !== "object" || Array.isArray(options)) {
    throw new ChainloomError("bad-setting", `${file} must map options to values, as in "dbSchema: app".`);
  }
  return options as Record<string, unknown>;
}
