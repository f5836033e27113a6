import type { Logger } from "../common/log.js";
import { print } from "./terminal.js";

export interface LoggingFlags {
  logLevel?: string;
  outputFmt?: string;
}

/** Logs are readable at a terminal and JSON otherwise. Returns the root logger. */
export async function setUpLogging({ logLevel = "info", outputFmt }: LoggingFlags = {}): Promise<Logger> {
  const { log, setLogSink } = await import("../common/log.js");
  log.level = logLevel;
  if (outputFmt ? outputFmt === "json" : !process.stdout.isTTY) {
    setLogSink(print);
    return log;
  }
  const { prettyFactory } = await import("pino-pretty");
  const pretty = prettyFactory({
    colorize: process.stdout.isTTY === true && process.stdout.hasColors(),
    singleLine: true,
    translateTime: "SYS:HH:MM:ss",
  });
  setLogSink((line) => print(pretty(line)));
  return log;
}
