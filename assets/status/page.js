// Draws /status.json, and keeps the last figures, marked as old, while there are no new ones.

import { byId, element, show } from "../common/dom.js";
import { NO_ANSWER, readStatus } from "../common/service.js";
import { chainCard, needsAttention } from "./chain-card.js";
import { ago, counted, nameOf, short, whole } from "./format.js";

const REFRESH_MS = 2000;
const REDRAW_MS = 1000;
/** A service that hangs gives no error, only silence. */
const MAX_SILENCE_MS = 3000;
const ROOT = location.pathname.replace(/status\/?$/, "");
const REASONS = {
  rewind: "Rewound by hand",
  dependency: "They built on rows that another chain took back",
  stopped: "They were not final when their node stopped",
};

/** The last status that had figures, and when it came by this machine's clock, which may differ from the service's. */
let last;
let lastProblem;
/** Of the request under way. */
let askedAt;

function row(left, right) {
  return element("li", "row", element("div", "", ...left), right);
}

function tableRow({ entity, rows, exact }) {
  return row([entity], element("strong", "", exact ? whole(rows) : `about ${short(rows)}`));
}

function rollbackRow({ chainId, from, to, reason, at }, now) {
  const what = ` ${counted(from - to, "block")} undone, back to ${whole(to)} `;
  const why = reason !== "reorg" && element("div", "quiet", REASONS[reason] ?? reason);
  return row([element("strong", "", nameOf(chainId)), what, why], element("span", "quiet", ago(at, now)));
}

function exampleRow({ title, query }, hasPlayground) {
  const link = element("a", "", "Run →");
  Object.assign(link, { href: `${ROOT}?${new URLSearchParams({ query })}`, ariaLabel: `Run: ${title}` });
  return element("li", "example", element("h3", "", title), element("code", "", query), hasPlayground && link);
}

function summarize(chains) {
  const troubled = chains.filter(needsAttention).length;
  const all = counted(chains.length, "chain");
  if (troubled > 0) return `${troubled} of ${all} ${troubled === 1 ? "needs" : "need"} attention`;
  return `${all}, ${chains.length === 1 ? "" : "all "}healthy`;
}

function drawFigures({ chains, tables, rollbacks, examples, playground }, view) {
  const lists = {
    chains: chains.map((chain) => chainCard(chain, view)),
    tables: tables.map(tableRow),
    rollbacks: rollbacks.map((rollback) => rollbackRow(rollback, view.now)),
    examples: examples.map((example) => exampleRow(example, playground)),
  };
  if (rollbacks.length === 0) lists.rollbacks = [element("li", "quiet", "None so far.")];
  for (const [id, children] of Object.entries(lists)) show(byId(id), children);
}

function draw() {
  const isSilent = Date.now() - askedAt > MAX_SILENCE_MS;
  const wantsKey = document.querySelector("dialog") !== null;
  const problem = wantsKey ? "An API key is needed." : (lastProblem ?? (isSilent && NO_ANSWER));
  byId("problem").hidden = !problem;
  byId("content").hidden = !last;
  byId("content").classList.toggle("stale", Boolean(problem));
  if (problem) {
    show(byId("problem"), [last ? `${problem} The figures below are old.` : problem]);
    show(byId("summary"), [last ? "Out of date" : "Not ready"]);
  } else if (last) show(byId("summary"), [summarize(last.status.chains)]);
  if (!last) return;
  const { status, cameAt } = last;
  drawFigures(status, { stale: Boolean(problem), readAt: status.now, now: status.now + Date.now() - cameAt });
}

function drawFrame({ schema, version, playground }) {
  document.title = `${schema} · Chainloom`;
  show(byId("schema"), [schema]);
  show(byId("version"), [`Chainloom ${version}`]);
  byId("playground").hidden = !playground;
}

async function refresh() {
  askedAt = Date.now();
  const status = await readStatus(ROOT);
  askedAt = undefined;
  lastProblem = status.problem;
  if (status.schema) drawFrame(status);
  if (!status.problem) last = { status, cameAt: Date.now() };
  draw();
  setTimeout(refresh, REFRESH_MS);
}

// The service may be behind a proxy, under a path of its own.
for (const link of document.querySelectorAll("a")) link.href = ROOT + link.getAttribute("href");
refresh();
setInterval(draw, REDRAW_MS);
