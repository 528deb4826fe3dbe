import { expect, test } from "vitest";
import type { Member } from "../src/compare/frame";
import { nearest, pathOf, type Scales, scalesFor } from "../src/compare/geometry";

const plain: Scales = {
  x: (at) => at * 100,
  y: (tokens) => tokens,
  longest: 4,
  top: 0,
  window: null,
};

function member(y: (number | null)[], capacity: number | null = null): Member {
  const figures = { capacity, peak_context: Math.max(...y.map(Number)) };
  return { run: { figures, curve: { x: y.map((_, index) => index + 1), y } } } as Member;
}

test("a line breaks at a request that was not measured, and a lone reading is a dot", () => {
  expect(pathOf(member([10, 20, null, 40]).run.curve, plain)).toBe(
    "M100.0 10.0L200.0 20.0M400.0 40.0m-1.5 0a1.5 1.5 0 1 0 0-.01",
  );
});

test("the pointer finds the curve that passes closest, between its readings too", () => {
  const [flat, steep] = [member([50, 50]), member([0, 100])];
  expect(nearest([flat, steep], plain, 160, 59)).toEqual({
    member: steep,
    position: 2,
    tokens: 100,
  });
  expect(nearest([flat, steep], plain, 120, 52)).toEqual({ member: flat, position: 1, tokens: 50 });
  expect(nearest([member([50, null, 50])], plain, 200, 50)).toBeNull();
});

test("the window is drawn only if the runs share it and come near it", () => {
  const windowOf = (...members: Member[]) => scalesFor(members, 600).window;
  expect(windowOf(member([150], 200), member([20], 200))).toBe(200);
  expect(windowOf(member([150], 200), member([20], 1000))).toBeNull();
  expect(windowOf(member([20], 200))).toBeNull();
});
