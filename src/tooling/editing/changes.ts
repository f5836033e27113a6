// Changes to the user's own files: all of them are made, or none.

import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, relative, sep } from "node:path";
import { ChainloomError, messageOf } from "../../common/errors.js";
import { readText, shownPath } from "../../project/text-file.js";
import { writeWhole } from "../output.js";

const BYTE_ORDER_MARK = "\ufeff";

/** The files that a command wrote, and what the user should know. */
export interface EditOutcome {
  changed: string[];
  notes: string[];
}

/** A path as a manifest in `folder` writes it. */
export function pathFrom(folder: string, file: string): string {
  const path = relative(folder, file).split(sep).join("/");
  return path.startsWith("../") ? path : `./${path}`;
}

export class Changes {
  readonly #texts = new Map<string, string>();

  get files(): string[] {
    return [...this.#texts.keys()];
  }

  /** The text as it will be, with plain line ends. A file that does not exist is empty. */
  read(file: string): string {
    return this.#texts.get(file) ?? (existsSync(file) ? readText(file, "source file").replaceAll("\r\n", "\n") : "");
  }

  write(file: string, text: string): void {
    if (text !== this.read(file)) this.#texts.set(file, text);
  }

  /** `gap` goes between what is there and the addition. */
  append(file: string, addition: string, gap = ""): void {
    const text = this.read(file);
    this.write(file, text === "" ? addition : `${text}${text.endsWith("\n") ? "" : "\n"}${gap}${addition}`);
  }

  /** Writes the files, and puts everything back if that or `verify` fails. */
  async apply(verify?: () => Promise<unknown>): Promise<void> {
    const undo: (() => void)[] = [];
    try {
      for (const [file, text] of this.#texts) writeUndoably(file, text, undo);
      await verify?.();
    } catch (error) {
      for (const step of undo.reverse()) step();
      if (!(error instanceof ChainloomError)) throw error;
      throw new ChainloomError(error.code, `${error.message}\nNothing was changed.`);
    }
  }
}

function writeUndoably(file: string, text: string, undo: (() => void)[]): void {
  try {
    if (existsSync(file)) {
      const before = readFileSync(file);
      const old = before.toString();
      const lines = old.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
      replace(file, old.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK + lines : lines);
      undo.push(() => replace(file, before));
    } else {
      const created = mkdirSync(dirname(file), { recursive: true }) ?? file;
      undo.push(() => rmSync(created, { recursive: true, force: true }));
      writeFileSync(file, text, { mode: file.endsWith(".env") ? 0o600 : undefined });
    }
  } catch (error) {
    throw new ChainloomError(
      "bad-file",
      `${shownPath(file)} cannot be written: ${messageOf(error)}. Check its folder and permissions.`,
    );
  }
}

/** Keeps the file's permissions, and any link to it. */
function replace(link: string, content: string | Buffer): void {
  const file = realpathSync(link);
  accessSync(file, constants.W_OK);
  writeWhole(file, content, statSync(file).mode);
}
