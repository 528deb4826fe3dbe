import { expect, test } from "vitest";
import { binsByPeak, byTask, estimate, frontier, scaleOfScores } from "../src/compare/estimates";
import type { Run } from "../src/compare/frame";
import cases from "./estimates.json";

const run = (task: string | null, score: number | null, peak = 0) =>
  ({ task, score, figures: { peak_context: peak } }) as Run;

test.each(cases)("the interval of $scores is Python's", ({ scores, interval }) => {
  const found = estimate(scores, scaleOfScores(scores))?.interval;
  expect(found).toEqual(interval.map((end) => expect.closeTo(end, 8)));
});

test("a task's runs count once, and a run with no task is one", () => {
  const runs = [run("a", 1), run("a", 0), run("b", null), run(null, 1), run(null, 0)];
  expect(byTask(runs, "score")).toEqual([0.5, 1, 0]);
});

test("equal peaks share a bin", () => {
  const runs = Array.from({ length: 16 }, (_, at) => run(null, 1, Math.max(at, 9)));
  expect(binsByPeak(runs).map((bin) => bin.length)).toEqual([10, 6]);
});

test("the frontier leaves out what costs more and scores no better", () => {
  const points = [0.5, 0.5, 0.4, 0.9].map((score, cost): [number, number] => [cost, score]);
  expect(frontier(points).map(([cost]) => cost)).toEqual([0, 3]);
});
