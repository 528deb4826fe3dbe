import { expect, test } from "vitest";
import { type Band, edgesOf, type ProfileColumn, stacked } from "../src/monitor/bands";

const column = (prompt: number, requests = 1, misses = 0): ProfileColumn => [
  requests,
  1,
  1,
  [0, 0, prompt, 7],
  misses,
  null,
];
const band = (...heights: Band["heights"]) => ({ heights }) as Band;

test("a band sinks when one below it goes, and none rises above the prompt", () => {
  const columns = [column(30), column(20), column(10)];
  const [lower, upper] = stacked({ columns, bands: [band([0, 10], [1, 0]), band([0, 20])] });
  expect(lower).toEqual([[0, 0, 10]]);
  expect(upper?.flat()).toEqual([0, 10, 30, 1, 0, 20, 2, 0, 10]);
});

test("one miss among thousands of requests can be seen", () => {
  const edges = edgesOf([column(9, 1000), column(9, 1, 1), column(9, 1000)], 0, 500);
  expect(edges.map(Math.round)).toEqual([0, 249, 251, 500]);
  expect((edges[2] ?? 0) - (edges[1] ?? 0)).toBeCloseTo(3, 1);
});
