/** Means over tasks, with intervals. `ctxwidget.runs.results` explains them, and gives the same. */
import { ascending, bisectLeft, mean, rollup, sort } from "d3-array";
import type { Run } from "./frame";

export const FEWEST_TASKS = 3;
const [RESAMPLES, TAIL, WEIGHT_BITS] = [4000, 100, 12];
const [MOST_BINS, RUNS_A_BIN] = [5, 8];

const exponentials = (length: number) =>
  Float64Array.from({ length }, (_, at) => -Math.log((at + 0.5) / length));
const [WEIGHTS, UNSEEN_WEIGHTS] = [exponentials(2 ** WEIGHT_BITS), exponentials(RESAMPLES)];

export interface Scale {
  least: number;
  most: number;
  step: number;
}

export interface Estimate {
  mean: number;
  interval: [low: number, high: number] | null;
}

export type Figure = "score" | "cost" | "billed" | "peak_context";

export const AMOUNTS: Scale = { least: 0, most: Infinity, step: 0 };

export const scaleOfScores = (scores: number[]): Scale => ({
  least: scores.every((each) => each >= 0) ? 0 : -Infinity,
  most: scores.every((each) => each >= 0 && each <= 1) ? 1 : Infinity,
  step: Number(scores.every((each) => each % 0.5 === 0)),
});

export const figureOf = (run: Run, figure: Figure) =>
  figure === "score" ? run.score : run.figures[figure];

/** Each task's mean, over those of its runs that have the figure. */
export function byTask(runs: Run[], figure: Figure): number[] {
  const means = rollup(
    runs,
    (own) => mean(own, (run) => figureOf(run, figure)),
    (run) => run.task ?? run,
  );
  return [...means.values()].flatMap((each) => each ?? []);
}

function mixed(bits: number): number {
  const once = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

export function estimate(tasks: number[], { least, most, step }: Scale): Estimate | null {
  const [values, centre] = [sort(tasks, ascending), mean(tasks)];
  if (centre === undefined) return null;
  if (values.length < FEWEST_TASKS) return { mean: centre, interval: null };
  const offsets = Float64Array.from(values, (value) => value - centre);
  const [lowest = 0, highest = 0] = [offsets[0], offsets.at(-1)];
  const reach = 1 + 12 / (values.length - 2);
  const below = Math.max(Math.min(reach * lowest, lowest - step), least - centre);
  const above = Math.min(Math.max(reach * highest, highest + step), most - centre);
  const [lows, highs] = [new Float64Array(RESAMPLES), new Float64Array(RESAMPLES)];
  UNSEEN_WEIGHTS.forEach((unseen, resample) => {
    let [total, sum] = [unseen, 0];
    for (let task = 0; task < offsets.length; task++) {
      const weight = WEIGHTS[mixed(mixed(task * RESAMPLES + resample)) >>> (32 - WEIGHT_BITS)] ?? 0;
      sum += weight * (offsets[task] ?? 0);
      total += weight;
    }
    lows[resample] = (sum + unseen * below) / total;
    highs[resample] = (sum + unseen * above) / total;
  });
  const [low = 0, high = 0] = [lows.sort()[TAIL - 1], highs.sort().at(-TAIL)];
  return { mean: centre, interval: [centre + Math.min(low, 0), centre + Math.max(high, 0)] };
}

/** The scored runs in bins of about equal size, smallest peaks first. Equal peaks share one. */
export function binsByPeak(runs: Run[]): Run[][] {
  const peakOf = (run: Run) => run.figures.peak_context ?? 0;
  const known = runs.filter((run) => run.score !== null && run.figures.peak_context !== null);
  const peaks = sort(known.map(peakOf));
  const count = Math.min(Math.max(Math.floor(known.length / RUNS_A_BIN), 1), MOST_BINS);
  const binOf = (run: Run) => Math.floor((bisectLeft(peaks, peakOf(run)) * count) / known.length);
  return Array.from({ length: count }, (_, bin) =>
    known.filter((run) => binOf(run) === bin),
  ).filter((bin) => bin.length > 0);
}

/** Of costs with their scores, those that no other beats in one and matches in the other. */
export function frontier(points: [number, number][]): [number, number][] {
  const best: [number, number][] = [];
  for (const point of sort(points, (a, b) => a[0] - b[0] || b[1] - a[1]))
    if (point[1] > (best.at(-1)?.[1] ?? -Infinity)) best.push(point);
  return best;
}
