import { type Logger, pino } from "pino";
import { hideSecrets } from "./secrets.js";

export type { Logger };

/** Takes one JSON line, newline included. */
export type LogSink = (line: string) => void;

let sink: LogSink = (line) => void process.stdout.write(line);

/** Every line of every thread ends here, so this is the one place that hides secrets in logs. */
export function writeLogLine(line: string): void {
  sink(hideSecrets(line));
}

export function setLogSink(next: LogSink): void {
  sink = next;
}

/** The root logger. Set its `level` before making children. */
export const log: Logger = pino(
  { base: undefined, formatters: { level: (level) => ({ level }) } },
  { write: writeLogLine },
);
