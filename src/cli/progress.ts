// A line for each chain, with its bar, rate and time left.

import { log } from "../common/log.js";
import { hideSecrets } from "../common/secrets.js";
import type { ChainStatus } from "../indexer/types.js";
import { lagOf } from "../service/report.js";
import { keepFooter, setFooter } from "./terminal.js";

const BAR_WIDTH = 16;
const REDRAW_MS = 250;
const LOG_EVERY_MS = 10_000;

interface Logged {
  condition: string;
  position: string;
  at: number;
}

const count = (value: number): string => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");

function duration(seconds: number): string {
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours >= 48) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  return minutes > 0 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.ceil(seconds)}s`;
}

function share({ state, startHeight, height, targetHeight }: ChainStatus): number {
  if (state === "ended") return 1;
  if (targetHeight === undefined || height < startHeight) return 0;
  return height >= targetHeight ? 1 : (height - startHeight + 1) / (targetHeight - startHeight + 1);
}

function blocksText({ height, targetHeight }: ChainStatus): string {
  return targetHeight === undefined ? count(height) : `${count(height)}/${count(targetHeight)}`;
}

function activity(status: ChainStatus): string {
  const { state, eventsPerSecond, blocksPerSecond } = status;
  const rate = `${count(eventsPerSecond)} events/s`;
  if (state === "following") return `${rate}  following`;
  if (state !== "backfilling") return state;
  const lag = lagOf(status);
  return lag && blocksPerSecond > 0 ? `${rate}  ${duration(lag / blocksPerSecond)} left` : `${rate}  ${state}`;
}

export function progressLines(statuses: ChainStatus[]): string[] {
  const nameWidth = Math.max(...statuses.map(({ chainId }) => chainId.length));
  return statuses.flatMap((status) => {
    const { chainId, error, waitingFor, healthy, state } = status;
    const filled = Math.floor(share(status) * BAR_WIDTH);
    const bar = "█".repeat(filled) + "░".repeat(BAR_WIDTH - filled);
    const percent = `${Math.floor(share(status) * 100)}%`.padStart(4);
    const line = `${chainId.padStart(nameWidth)} ${bar} ${percent}  ${blocksText(status)}  ${activity(status)}`;
    // A chain at the head is always waiting for the next block.
    const isIdle = healthy && state === "following" && !status.endpointsFailing;
    const indexes =
      status.unbuiltIndexes && `${status.unbuiltIndexes} indexes are not built yet, so queries are slower`;
    const note = error ?? (waitingFor && !isIdle ? `waiting for ${waitingFor}` : indexes);
    // An endpoint's words must not steer the terminal.
    return note ? [line, `${" ".repeat(nameWidth)} ${note.split("\n")[0].replace(/\p{Cc}/gu, " ")}`] : line;
  });
}

/** Keeps the chains' progress below the log at a terminal, and in it elsewhere. Returns the function that ends it. */
export function showProgress(statuses: () => ChainStatus[], heading: string[] = []): () => void {
  const hasScreen = process.stdout.isTTY && process.env.TERM !== "dumb";
  const logged = new Map<string, Logged>();
  function show(): void {
    if (hasScreen) setFooter([...heading, ...progressLines(statuses())].map(hideSecrets));
    else for (const status of statuses()) logProgress(status, logged);
  }
  const timer = setInterval(show, REDRAW_MS).unref();
  return () => {
    clearInterval(timer);
    // If nothing ever began, an error says all that there is to say.
    if (statuses().every(({ state }) => state === "starting")) setFooter([]);
    else show();
    keepFooter();
  };
}

function logProgress(status: ChainStatus, logged: Map<string, Logged>): void {
  const { chainId, state, healthy, height, targetHeight, waitingFor } = status;
  if (state === "backfilling" && healthy && targetHeight === undefined && !waitingFor) return;
  const [condition, position] = [`${state} ${healthy}`, `${height} ${waitingFor}`];
  const last = logged.get(chainId) ?? { condition: "starting true", position: "", at: Date.now() };
  logged.set(chainId, last);
  if (condition === last.condition && (position === last.position || Date.now() - last.at < LOG_EVERY_MS)) return;
  logged.set(chainId, { condition, position, at: Date.now() });
  const waiting = waitingFor ? `, waiting for ${waitingFor}` : "";
  if (state === "starting") {
    // Its height is not known until the checkpoint has been read.
    log[healthy ? "info" : "warn"]({ chain: chainId, state }, `Starting${waiting}`);
    return;
  }
  const text = `Block ${blocksText(status)}: ${activity(status).replace("  ", ", ")}${waiting}`;
  log[healthy || state === "stopped" ? "info" : "warn"]({ chain: chainId, state, height, targetHeight }, text);
}
