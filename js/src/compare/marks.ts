/** The points of the two charts of scores, and what each says of itself. */
import { mean } from "d3-array";
import { briefFloor } from "../shared/gaps";
import type { Words } from "../shared/locale";
import {
  AMOUNTS,
  binsByPeak,
  byTask,
  type Estimate,
  estimate,
  FEWEST_TASKS,
  type Figure,
  figureOf,
  type Scale,
} from "./estimates";
import type { Group, Run } from "./frame";
import { ceiling, type Unit } from "./medians";

export interface Mark {
  group: Group;
  x: Estimate;
  y: Estimate;
  /** It leaves no run out, and is no bound. */
  isWhole: boolean;
  lines: string[];
}

export const scoreText = new Intl.NumberFormat("en", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 2,
  roundingPriority: "morePrecision",
}).format;

/** A sentence for each thing that a mean of these runs leaves out, or cannot vouch for. */
export function doubts(runs: Run[], figures: Figure[], { t }: Words): string[] {
  const tests: [string, (run: Run) => boolean][] = [
    ...figures.map((figure): (typeof tests)[0] => [
      `no_${figure}`,
      (run) => figureOf(run, figure) === null,
    ]),
    ["gap", (run) => !run.figures.is_complete],
    ["bound", (run) => figures.includes("peak_context") && run.figures.is_upper_bound],
  ];
  return tests.flatMap(([cause, test]) => {
    const count = runs.filter(test).length;
    return count ? [t(`results.${cause}`, { count, n: runs.length })] : [];
  });
}

function reading(label: string, { mean, interval }: Estimate, spell: (value: number) => string) {
  return `${label}: ${spell(mean)}${interval ? ` (${interval.map(spell).join(" – ")})` : ""}`;
}

function scoreLines(runs: Run[], score: Estimate, { t }: Words): string[] {
  const tasks = t("results.tasks", { n: byTask(runs, "score").length });
  return [
    `${t("compare.runs", { n: runs.length })} · ${tasks}`,
    reading(t("results.axis_score"), score, scoreText),
    ...(score.interval ? [] : [t("results.few_tasks", { n: FEWEST_TASKS })]),
  ];
}

export function billMarks(group: Group, unit: Unit, scale: Scale, words: Words): Mark[] {
  const { runs } = group;
  const [x, y] = [estimate(byTask(runs, unit), AMOUNTS), estimate(byTask(runs, "score"), scale)];
  if (!x || !y) return [];
  const isComplete = runs.every((run) => run.figures.is_complete);
  const format = unit === "cost" ? words.money : words.short;
  const bill = reading(words.t(`runs.${unit}`), x, (amount) =>
    briefFloor(format(amount, isComplete), isComplete),
  );
  const unsure = doubts(runs, ["score", unit], words);
  const lines = [group.label, ...scoreLines(runs, y, words), bill, ...unsure];
  return [{ group, x, y, isWhole: unsure.length === 0, lines }];
}

export function peakMarks(group: Group, scale: Scale, words: Words): Mark[] {
  const unsure = doubts(group.runs, ["score", "peak_context"], words);
  return binsByPeak(group.runs).flatMap((runs) => {
    const x = { mean: mean(byTask(runs, "peak_context")) ?? 0, interval: null };
    const y = estimate(byTask(runs, "score"), scale);
    if (!y) return [];
    const peak = reading(words.t("runs.peak"), x, (tokens) =>
      ceiling(words.count(Math.round(tokens)), runs),
    );
    const lines = [group.label, ...scoreLines(runs, y, words), peak, ...unsure];
    return [{ group, x, y, isWhole: unsure.length === 0, lines }];
  });
}
