// Draws the rates of saved runs as bars, a group for each scenario that has a peer.
import { type Comparison, compare, format, type Results } from "./report.js";
import { SCENARIOS } from "./scenarios.js";

const NAMES: Record<string, string> = {
  chainloom: "Chainloom",
  envio: "Envio",
  ponder: "Ponder",
  squid: "Subsquid",
  subquery: "SubQuery",
  "squid-substrate": "Subsquid",
  "subquery-substrate": "SubQuery",
  "subquery-cosmos": "SubQuery",
};
const UNITS: Record<string, string> = { eventsPerSecond: "events/s", requestsPerSecond: "requests/s" };
const COLUMN_WIDTH = 440;
const MARGIN = 20;
const NAME_WIDTH = 76;
const BAR_WIDTH = 260;
const LINE = 19;

const heightOf = ({ entries }: Comparison): number => (entries.length + 2) * LINE;

function group({ scenario, figure, entries }: Comparison, left: number, top: number): string {
  const best = Math.max(...entries.map(({ value }) => value));
  const bars = entries
    .toSorted((a, b) => b.value - a.value)
    .map(({ contender, value, cutOff }, index) => {
      const y = (index + 1) * LINE;
      const width = Math.max(1, Math.round((value / best) * BAR_WIDTH));
      return `<text y="${y}">${NAMES[contender]}</text>
<rect x="${NAME_WIDTH}" y="${y - 11}" width="${width}" height="14" rx="2" fill="${contender === "chainloom" ? "#2563eb" : "#a8b1bd"}"/>
<text x="${NAME_WIDTH + width + 6}" y="${y}">${format(value)}${cutOff ? "*" : ""}</text>`;
    });
  return `<g transform="translate(${left} ${top})">
<text font-weight="600">${SCENARIOS[scenario].about} <tspan font-weight="400" fill="#59636e">(${UNITS[figure]})</tspan></text>
${bars.join("\n")}
</g>`;
}

export function chart({ runs }: Results): string {
  const shown = compare(runs).filter(({ figure, entries }) => figure in UNITS && entries.length > 1);
  const half = Math.ceil(shown.length / 2);
  const groups: string[] = [];
  let bottom = 0;
  for (const [column, comparisons] of [shown.slice(0, half), shown.slice(half)].entries()) {
    let top = MARGIN + 12;
    for (const comparison of comparisons) {
      groups.push(group(comparison, MARGIN + column * COLUMN_WIDTH, top));
      top += heightOf(comparison);
    }
    bottom = Math.max(bottom, top);
  }
  const [width, height] = [2 * COLUMN_WIDTH + MARGIN, bottom + MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328" role="img">
<title>Rates of Chainloom and its peers</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
${groups.join("\n")}
<text x="${MARGIN}" y="${bottom}" fill="#59636e">Medians; longer is better. Each group has its own scale. * Cut off at the time limit: the rate of the rows that it had stored.</text>
</svg>
`;
}
