// Medians and ratios of saved runs.
import { SCENARIOS } from "./scenarios.js";
import { median } from "./statistics.js";
import type { Outcome } from "./trial.js";

export interface Run extends Outcome {
  scenario: string;
  contender: string;
  right: boolean;
  error?: string;
}

export interface Results {
  settings: Record<string, unknown>;
  runs: Run[];
}

export interface Entry {
  contender: string;
  value: number;
  cutOff: boolean;
}

/** One figure of one scenario. Chainloom's entry is first. */
export interface Comparison {
  scenario: string;
  figure: string;
  entries: Entry[];
}

/** These describe a run, and are no contest. */
const CONTEXT = ["events", "rows", "seconds", "harnessCpuSeconds"];
/** Totals, which mean nothing for a run that was cut off. */
const TOTALS = ["rpcCalls", "rpcRefused"];

const unique = (values: string[]): string[] => [...new Set(values)];
const isRate = (figure: string): boolean => figure.endsWith("PerSecond");
export const format = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** A scenario's first comparison is its main one. Wrong runs do not count. */
export function compare(runs: Run[]): Comparison[] {
  return unique(runs.map(({ scenario }) => scenario)).flatMap((scenario) => {
    const right = runs.filter((run) => run.scenario === scenario && run.right);
    const figures = unique(right.flatMap((run) => Object.keys(run.figures))).filter((name) => !CONTEXT.includes(name));
    return figures.map((figure) => {
      const counted = right.filter(({ cutOff }) => !(cutOff && TOTALS.includes(figure)));
      const entries = unique(counted.map(({ contender }) => contender))
        .sort()
        .map((contender) => {
          const own = counted.filter((run) => run.contender === contender);
          return {
            contender,
            value: median(own.map((run) => run.figures[figure])),
            cutOff: own.some((run) => run.cutOff),
          };
        });
      return { scenario, figure, entries };
    });
  });
}

const ownValue = (comparison?: Comparison): number | undefined =>
  comparison?.entries.find(({ contender }) => contender === "chainloom")?.value;

/** How many times better Chainloom is than `other`. Below 1 it is worse. */
function advantage(comparison: Comparison, other: number | undefined): string {
  const own = ownValue(comparison);
  if (!own || !other) return "";
  return `${format(isRate(comparison.figure) ? own / other : other / own)}x`;
}

export function table({ runs }: Results): string {
  const comparisons = compare(runs);
  const contenders = unique(runs.map(({ contender }) => contender)).sort();
  const rows = comparisons.map((comparison) => {
    const { scenario, figure, entries } = comparison;
    const cells = contenders.map((name) => {
      const entry = entries.find(({ contender }) => contender === name);
      if (!entry) return "";
      const ratio = name === "chainloom" ? "" : advantage(comparison, entry.value);
      return `${format(entry.value)}${entry.cutOff ? "*" : ""}${ratio && ` (${ratio})`}`;
    });
    const baseline = SCENARIOS[scenario]?.baseline;
    const isMain = comparisons.find((other) => other.scenario === scenario) === comparison;
    const base = comparisons.find((other) => isMain && other.scenario === baseline && other.figure === figure);
    const ratio = advantage(comparison, ownValue(base));
    return [isMain ? scenario : "", figure, ...cells, ratio && `${ratio} ${baseline}`];
  });
  const header = ["scenario", "median of", ...contenders, "against itself"];
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  const line = (row: string[]): string => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [
    ...[header, widths.map((width) => "-".repeat(width)), ...rows].map(line),
    "",
    "(Nx): Chainloom is N times better. *: cut off at the time limit; the rate is that of the rows it had stored.",
    ...runs
      .filter(({ right }) => !right)
      .map(({ scenario, contender, error }) => `FAILED ${scenario}, ${contender}: ${error}`),
  ].join("\n");
}
