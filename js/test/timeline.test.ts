import { describe, expect, test } from "vitest";
import type { Column } from "../src/monitor/frame";
import { BASE, LEFT, layOut, spaced, steps, TOP, times } from "../src/monitor/layout";
import { panned, scaled, visible, WHOLE, zoomTo } from "../src/monitor/zoom";

function column(start: number, stop: number, size = 0, startedAt: number | null = null): Column {
  return { start, stop, startedAt, billed: 0, row: { size, setup: { capacity: 1000 } } } as Column;
}

const spans = (columns: Column[]) => columns.map(({ start, stop }) => [start, stop]);

describe("zoom", () => {
  test("stays among the requests, and follows new ones when it reaches the end", () => {
    expect(zoomTo(-20, 10, 100)).toEqual({ start: 0, stop: 30 });
    expect(zoomTo(90, 130, 100)).toEqual({ start: 60, stop: null });
    expect(zoomTo(50, 51, 100)).toEqual({ start: 49, stop: 53 });
    expect(panned({ start: 10, stop: 30 }, -50, 100)).toEqual({ start: 0, stop: 20 });
  });

  test("keeps its centre in place, and comes back to the whole", () => {
    const closer = scaled(WHOLE, 0.5, 20, 100);
    expect(closer).toEqual({ start: 10, stop: 60 });
    expect(scaled(closer, 2, 20, 100)).toEqual(WHOLE);
  });

  test("joins the kernel's finer columns to the frame's with no gap or overlap", () => {
    const frame = [column(0, 8), column(8, 16), column(16, 17), column(17, 18)];
    const shown = visible(frame, [column(6, 7), column(7, 10)], { start: 6, stop: 17 });
    expect(spans(shown).flat()).toEqual([6, 7, 7, 10, 10, 16, 16, 17]);
  });
});

describe("layout", () => {
  const layoutOf = (size: number) => layOut([column(0, 1, size)], LEFT + 122, false, true);

  test("is to the window's scale, unless that would flatten the columns", () => {
    expect(layoutOf(500).y(500)).toBe((TOP + BASE) / 2);
    expect([layoutOf(500).isBroken, layoutOf(20).isBroken]).toEqual([false, true]);
    expect(layoutOf(20).y(1000)).toBe(TOP);
    expect(layoutOf(20).y(20)).toBeLessThan((TOP + BASE) / 2);
  });

  test("does not clamp a reading above the window", () => {
    expect(layoutOf(2000).y(1000)).toBe((TOP + BASE) / 2);
  });

  test("leaves room for twelve requests", () => {
    expect(layoutOf(500).edges).toEqual([LEFT, LEFT + 10]);
  });

  test("never lets time go back", () => {
    const columns = [100, 130, null, 120].map((at, index) => column(index, index + 1, 0, at));
    expect(times(columns)).toEqual([100, 130, 130, 130, 140]);
  });

  test("draws the window as steps, and not where it is unknown", () => {
    const layout = { ...layoutOf(500), edges: [0, 1, 2, 3, 4], right: 9, y: (y: number) => y };
    expect(steps(layout, [null, 5, 5, 7])).toBe("M1 5H3V7H9");
  });

  test("drops labels that would touch", () => {
    const labels = [10, 20, 60].map((x) => ({ x, text: "abc" }));
    expect(spaced(labels, 100, 0).map(({ x }) => x)).toEqual([10, 60]);
  });
});
