// One chain's card. `view` has the service's time `now`, the time `readAt` of the figures, and whether they are `stale`.

import { element } from "../common/dom.js";
import { ago, counted, duration, hasName, nameOf, short, whole } from "./format.js";

const STATES = {
  following: ["Following the head", "good"],
  ended: ["Finished", "good"],
  backfilling: ["Catching up", "busy"],
  starting: ["Starting", "busy"],
  standby: ["Standing by", "busy"],
  stopped: ["Stopped", "warn"],
  offline: ["No node", "warn"],
  failed: ["Failed", "bad"],
};

export const needsAttention = ({ healthy, endpointsFailing }) => !healthy || endpointsFailing;

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function trend(label, key, chain, { readAt }) {
  const points = [...chain.samples, { ...chain, at: readAt }].filter((sample) => sample[key] !== undefined);
  const peak = Math.max(0, ...points.map((point) => point[key]));
  const span = readAt - (points[0]?.at ?? readAt);
  const xOf = ({ at } = { at: readAt }) => 100 - ((readAt - at) / (span || 1)) * 100;
  const line = points.map((point) => `${xOf(point)},${40 - (point[key] / (peak || 1)) * 38}`).join(" ");
  const chart = shape("svg", { class: "chart", viewBox: "0 0 100 40", preserveAspectRatio: "none" });
  chart.ariaHidden = true;
  chart.append(
    shape("polygon", { points: `0,40 ${line} ${xOf(points.at(-1))},40` }),
    shape("polyline", { points: line }),
  );
  const figure = element("div", "figure", chain[key] === undefined ? "Unknown" : short(chain[key]));
  const caption = element("div", "quiet", points.length > 0 && `Peak ${short(peak)} in ${duration(span / 1000)}`);
  return element("div", "", element("dt", "", label), element("dd", "", figure, chart, caption));
}

/** Undefined while the chain's head is unknown. */
function percentOf({ state, lag, startHeight = 0, targetHeight }) {
  if (state === "ended") return 100;
  if (lag === undefined) return undefined;
  return Math.floor(Math.max(0, 1 - lag / Math.max(1, targetHeight - startHeight + 1)) * 1000) / 10;
}

function progress(chain, { now }) {
  const { chainId, state, height, targetHeight, lag, blocksPerSecond, blockTime } = chain;
  const percent = percentOf(chain);
  const fill = element("div", "");
  fill.style.width = `${percent ?? 100}%`;
  const bar = element("div", percent === undefined ? "bar unknown" : "bar", fill);
  Object.assign(bar, { role: "progressbar", ariaValueNow: percent ?? null, ariaLabel: `${nameOf(chainId)} indexed` });
  const isCatchingUp = state === "backfilling" && lag > 0 && blocksPerSecond > 0;
  const left = isCatchingUp ? `, about ${duration(lag / blocksPerSecond)} left` : "";
  const share = percent === undefined ? "The chain's head is unknown" : `${percent}% indexed${left}`;
  const target = lag !== undefined && element("span", "quiet", `of ${counted(targetHeight, "block")}`);
  const age = blockTime && element("span", "", `Last block made ${ago(blockTime, now)}`);
  return [
    element("div", "height", whole(height), target),
    bar,
    element("div", "spread quiet", element("span", "", share), age),
  ];
}

function badgeOf({ state, healthy, endpointsFailing }, { stale, readAt, now }) {
  if (stale) return [`As of ${ago(readAt, now)}`, "stale"];
  if (["failed", "offline", "stopped"].includes(state)) return STATES[state];
  if (endpointsFailing) return ["Endpoint failing", "warn"];
  return healthy ? (STATES[state] ?? [state, "busy"]) : ["Stalled", "warn"];
}

function notices(chain, { now }) {
  const { error, errorAt, lastError, waitingFor } = chain;
  if (error)
    return [element("p", "notice bad", error), errorAt && element("p", "quiet", `Failed ${ago(errorAt, now)}`)];
  const when = lastError?.at ? `, ${ago(lastError.at, now)}` : "";
  return [
    needsAttention(chain) && waitingFor && element("p", "notice warn", `Waiting for ${waitingFor}`),
    lastError && element("p", "notice warn", element("span", "", `Last error${when}: `), lastError.message),
  ];
}

export function chainCard(chain, view) {
  const { chainId } = chain;
  const [label, tone] = badgeOf(chain, view);
  const id = hasName(chainId) && element("span", "quiet", `chain ${chainId}`);
  const trends = [
    trend("Events per second", "eventsPerSecond", chain, view),
    trend("Blocks behind", "lag", chain, view),
  ];
  return element(
    "article",
    `card chain ${tone}`,
    element("div", "spread", element("h2", "", nameOf(chainId), id), element("span", "badge", label)),
    ...progress(chain, view),
    element("dl", "trends", ...trends),
    ...notices(chain, view),
  );
}
