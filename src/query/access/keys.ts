// The API keys: a list, or a file that is read again when it changes. No message here may quote one.

import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { ChainloomError, codeOf, messageOf } from "../../common/errors.js";
import type { Logger } from "../../common/log.js";
import { addSecret } from "../../common/secrets.js";

const SETTING = "CHAINLOOM_API_KEYS";
const POLL_MS = 250;
/** A mistyped path must not become a key that anyone could guess. */
const LOOKS_LIKE_PATH = /^([.~]{0,2}[/\\]|[a-z]:\\)|\.(txt|keys?|list|csv|conf|env)$/i;
const KEY = /^[!-~]+$/;

/** Keys are compared by their digests, so that the time taken says nothing about them. */
export function digestOf(key: string): string {
  return hash("sha256", key, "base64");
}

function parseKeys(text: string, place: string): string[] {
  return text.split(/\r\n?|\n/).flatMap((line, i) => {
    const items = line.replace(/(^|\s)#.*/, "").split(",");
    const keys = items.map((item) => item.trim().replace(/^(["'])(.*)\1$/, "$2")).filter(Boolean);
    if (keys.every((key) => KEY.test(key))) return keys;
    throw new ChainloomError(
      "bad-setting",
      `${place}, line ${i + 1}: a key has a space or a character that is not ASCII. ` +
        "Separate keys by commas or line breaks, and save a file as UTF-8.",
    );
  });
}

async function readKeyFile(file: string): Promise<string[]> {
  const text = await readFile(file, "utf8").catch((error) => {
    const advice = "Check the path. A key cannot look like one.";
    throw new ChainloomError("bad-setting", `The file in ${SETTING} cannot be read (${codeOf(error)}). ${advice}`);
  });
  return parseKeys(text, `The file in ${SETTING}`);
}

export class ApiKeys {
  #digests: Set<string>;
  readonly #uses = new Set<{ digest: string; end(): void }>();
  #isStopped = false;

  private constructor(keys: string[]) {
    this.#digests = new Set(keys.map(digestOf));
  }

  static async open(setting: string, logger: Logger): Promise<ApiKeys> {
    if (LOOKS_LIKE_PATH.test(setting) || existsSync(setting)) {
      const listed = await readKeyFile(setting);
      const keys = new ApiKeys(listed);
      void keys.#follow(setting, String(listed), logger);
      return keys;
    }
    const listed = parseKeys(setting, SETTING);
    if (listed.length === 0) throw new ChainloomError("bad-setting", `${SETTING} has no key. Give one, or unset it.`);
    listed.forEach(addSecret);
    return new ApiKeys(listed);
  }

  has(digest: string): boolean {
    return this.#digests.has(digest);
  }

  /** Calls `end` if the key is revoked before the returned function is called. */
  watch(digest: string, end: () => void): () => void {
    const use = { digest, end };
    this.#uses.add(use);
    return () => void this.#uses.delete(use);
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** A change counts once two readings agree, so that a file in the middle of being saved revokes nothing. */
  async #follow(file: string, first: string, logger: Logger): Promise<void> {
    let [applied, previous] = [first, first];
    while (await sleep(POLL_MS, !this.#isStopped, { ref: false })) {
      const reading = await readKeyFile(file).catch(messageOf);
      const isSteady = String(reading) === previous;
      previous = String(reading);
      if (!isSteady || previous === applied) continue;
      applied = previous;
      if (typeof reading === "string") logger.error(`${reading} Until then no key is accepted.`);
      else logger.info(`The API keys have changed. There are ${reading.length} now`);
      this.#digests = new Set(typeof reading === "string" ? [] : reading.map(digestOf));
      for (const { digest, end } of this.#uses) if (!this.has(digest)) end();
    }
  }
}
