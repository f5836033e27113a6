// Draws /status.json. Whatever comes from there is set as text, never as markup.

const REFRESH_MS = 2000;
const ROOT = location.pathname.replace(/status\/?$/, "");
const CHAIN_NAMES = {
  1: "Ethereum",
  10: "OP Mainnet",
  56: "BNB Smart Chain",
  100: "Gnosis",
  137: "Polygon",
  8453: "Base",
  42161: "Arbitrum One",
  43114: "Avalanche",
  11155111: "Sepolia",
};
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
const REASONS = {
  rewind: "Rewound by hand",
  dependency: "They built on rows that another chain took back",
  stopped: "They were not final when their node stopped",
};
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
];

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const nameOf = (chainId) => (Object.hasOwn(CHAIN_NAMES, chainId) ? CHAIN_NAMES[chainId] : `Chain ${chainId}`);
const byId = (id) => document.getElementById(id);

function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size * 1.5) ?? ["s", 1];
  return `${whole(Math.max(0, seconds) / size)} ${unit}`;
}

const ago = (at, now) => `${duration((now - at) / 1000)} ago`;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** Leaves an unchanged part alone, so that its selection and focus stay. */
function show(id, fresh) {
  const old = [...byId(id).children];
  if (old.length !== fresh.length) return byId(id).replaceChildren(...fresh);
  for (const [index, node] of fresh.entries()) if (!node.isEqualNode(old[index])) old[index].replaceWith(node);
}

function trend(label, key, chain, now) {
  const points = [...chain.samples, { ...chain, at: now }].filter((sample) => sample[key] !== undefined);
  const peak = Math.max(0, ...points.map((point) => point[key]));
  const span = now - (points[0]?.at ?? now);
  const line = points.map(
    (point) => `${100 - ((now - point.at) / (span || 1)) * 100},${40 - (point[key] / (peak || 1)) * 38}`,
  );
  const caption = `Peak ${short(peak)} in ${duration(span / 1000)}`;
  const chart = shape("svg", {
    class: "chart",
    viewBox: "0 0 100 40",
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  chart.append(
    shape("polygon", { points: `0,40 ${line.join(" ")} 100,40` }),
    shape("polyline", { points: line.join(" ") }),
  );
  const figure = element("div", "figure", chain[key] === undefined ? "–" : short(chain[key]));
  return element(
    "div",
    "",
    element("dt", "", label),
    element("dd", "", figure, chart, element("div", "quiet", caption)),
  );
}

function progress(chain, now) {
  const { height, startHeight = 0, targetHeight, lag, blocksPerSecond, blockTime } = chain;
  const share = lag === undefined ? 0 : Math.max(0, 1 - lag / Math.max(1, targetHeight - startHeight + 1));
  const percent = chain.state === "ended" ? 100 : Math.floor(share * 1000) / 10;
  const fill = element("div", "");
  fill.style.width = `${percent}%`;
  const bar = element("div", "bar", fill);
  Object.assign(bar, { role: "progressbar", ariaValueNow: percent, ariaLabel: `${nameOf(chain.chainId)} indexed` });
  const left =
    chain.state === "backfilling" &&
    lag > 0 &&
    blocksPerSecond > 0 &&
    `, about ${duration(lag / blocksPerSecond)} left`;
  return [
    element(
      "div",
      "height",
      whole(height),
      lag !== undefined && element("span", "quiet", `of ${counted(targetHeight, "block")}`),
    ),
    bar,
    element(
      "div",
      "spread quiet",
      element("span", "", `${percent}% indexed`, left),
      blockTime && element("span", "", `Last block made ${ago(blockTime, now)}`),
    ),
  ];
}

function chainCard(chain, now) {
  const { chainId, state, healthy, error, lastError, waitingFor } = chain;
  const isStalled = !healthy && !["failed", "offline", "stopped"].includes(state);
  const [label, tone] = isStalled ? ["Stalled", "warn"] : (STATES[state] ?? [state, "busy"]);
  const id = Object.hasOwn(CHAIN_NAMES, chainId) && element("span", "quiet", `chain ${chainId}`);
  return element(
    "article",
    `card chain ${tone}`,
    element("div", "spread", element("h2", "", nameOf(chainId), id), element("span", "badge", label)),
    ...progress(chain, now),
    element(
      "dl",
      "trends",
      trend("Events per second", "eventsPerSecond", chain, now),
      trend("Blocks behind", "lag", chain, now),
    ),
    error && element("p", "notice bad", error),
    !error && !healthy && waitingFor && element("p", "notice warn", `Waiting for ${waitingFor}`),
    !error && lastError && element("p", "notice warn", `Last error, ${ago(lastError.at, now)}: ${lastError.message}`),
  );
}

function row(left, right) {
  return element("li", "row", element("div", "", ...left), right);
}

function rollbackRow({ chainId, from, to, reason, at }, now) {
  const what = ` ${counted(from - to, "block")} undone, back to ${whole(to)} `;
  const why = reason !== "reorg" && element("div", "quiet", REASONS[reason] ?? reason);
  return row([element("strong", "", nameOf(chainId)), what, why], element("span", "quiet", ago(at, now)));
}

function exampleCard({ title, query }, hasPlayground) {
  const link = element("a", "", "Run →");
  Object.assign(link, { href: `${ROOT}?${new URLSearchParams({ query })}`, ariaLabel: `Run: ${title}` });
  return element("li", "example", element("h3", "", title), element("code", "", query), hasPlayground && link);
}

function summarize({ chains, problem }) {
  if (problem) return "Not ready";
  const troubled = chains.filter(({ healthy }) => !healthy).length;
  if (troubled > 0)
    return `${troubled} of ${counted(chains.length, "chain")} ${troubled === 1 ? "needs" : "need"} attention`;
  return `${counted(chains.length, "chain")}, ${chains.length === 1 ? "" : "all "}healthy`;
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showProblem(text) {
  setText("problem", text ?? "");
  byId("problem").hidden = !text;
}

function draw(status) {
  const { schema, version, now, problem, playground, chains, tables, rollbacks, examples } = status;
  document.title = `${schema} · Chainloom`;
  setText("schema", schema);
  setText("summary", summarize(status));
  setText("version", `Chainloom ${version}`);
  showProblem(problem);
  byId("playground").hidden = !playground;
  byId("content").hidden = Boolean(problem);
  const count = ({ rows, exact }) => element("strong", "", exact ? whole(rows) : `about ${short(rows)}`);
  const noReorgs = element("li", "quiet", "None so far.");
  show(
    "chains",
    chains.map((chain) => chainCard(chain, now)),
  );
  show(
    "tables",
    tables.map((table) => row([table.entity], count(table))),
  );
  show("rollbacks", rollbacks.length > 0 ? rollbacks.map((rollback) => rollbackRow(rollback, now)) : [noReorgs]);
  show(
    "examples",
    examples.map((example) => exampleCard(example, playground)),
  );
}

async function refresh() {
  try {
    const response = await fetch(`${ROOT}status.json`, { signal: AbortSignal.timeout(15_000) });
    const status = await response.json();
    if (response.ok) draw(status);
    else showProblem(status.errors[0].message);
  } catch {
    setText("summary", "Out of reach");
    showProblem("The service does not answer, so these figures may be old. Trying again.");
  }
  setTimeout(refresh, REFRESH_MS);
}

// The service may be behind a proxy, under a path of its own.
for (const link of document.querySelectorAll("a")) link.href = ROOT + link.getAttribute("href");
refresh();
