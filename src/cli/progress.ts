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

/** Undefined while the head is unknown. */
function share(status: ChainStatus): number | undefined {
  const { state, startHeight, height } = status;
  if (state === "ended") return 1;
  const [done, lag] = [Math.max(0, height - startHeight + 1), lagOf(status)];
  return lag === undefined ? undefined : done && done / (done + lag);
}

function barOf(part: number | undefined): string {
  if (part === undefined) return `${"·".repeat(BAR_WIDTH)}   ?%`;
  const filled = Math.floor(part * BAR_WIDTH);
  return `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ${String(Math.floor(part * 100)).padStart(3)}%`;
}

/** Largest first. `detailOf` gives what follows an item's share. */
function listShares(amounts: [name: string, amount: number][], detailOf = (_name: string): string => ""): string {
  const total = amounts.reduce((sum, [, amount]) => sum + amount, 0);
  return amounts
    .map(([name, amount]) => ({ name, percent: Math.round((100 * amount) / total) }))
    .filter(({ percent }) => percent > 0)
    .sort((a, b) => b.percent - a.percent)
    .map(({ name, percent }) => `${name} ${percent}%${detailOf(name)}`)
    .join(", ");
}

/** What holds a backfill back. */
function timeNotes({ timeShares, handlers, limitingSetting }: ChainStatus): string[] {
  if (!timeShares) return [];
  const byHandler = listShares(Object.entries(handlers).map(([name, { seconds }]) => [name, seconds]));
  const shares = listShares(Object.entries(timeShares), (name) =>
    name === "handlers" && byHandler ? ` (${byHandler})` : "",
  );
  return [`time: ${shares}`, ...(limitingSetting ? [limitingSetting] : [])];
}

function blocksText({ height, targetHeight, headUnknown }: ChainStatus): string {
  return targetHeight === undefined || headUnknown ? count(height) : `${count(height)}/${count(targetHeight)}`;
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
    const line = `${chainId.padStart(nameWidth)} ${barOf(share(status))}  ${blocksText(status)}  ${activity(status)}`;
    // A chain at the head is always waiting for the next block.
    const isIdle = healthy && state === "following" && !status.endpointsFailing;
    const indexes =
      status.unbuiltIndexes && `${status.unbuiltIndexes} indexes are not built yet, so queries are slower`;
    const note = error ?? (waitingFor && !isIdle ? `waiting for ${waitingFor}` : indexes);
    const notes = [...(note ? [note] : []), ...timeNotes(status)];
    // An endpoint's words must not steer the terminal.
    return [line, ...notes.map((text) => `${" ".repeat(nameWidth)} ${text.split("\n")[0].replace(/\p{Cc}/gu, " ")}`)];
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
  log[healthy || state === "stopped" ? "info" : "warn"](
    { chain: chainId, state, height, targetHeight },
    [text, ...timeNotes(status)].join("; "),
  );
}
