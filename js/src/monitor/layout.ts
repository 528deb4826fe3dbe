/** Where things go in the timeline. Tokens become pixels here, and nothing else. */
import { bisectRight, max, ticks } from "d3-array";
import type { Column } from "./frame";

export const LEFT = 42;
export const TOP = 20;
export const BASE = 152;
export const BILL_TOP = 202;
export const BILL_BASE = 232;
export const HEIGHT = 250;

const FEWEST_SLOTS = 12;
/** Below this share of the window, columns drawn to its scale would be too flat to read. */
const BREAK_BELOW = 0.3;
const BREAK_HEIGHT = 22;

export interface Layout {
  right: number;
  /** The left edge of each column, then the right edge of the last. */
  edges: number[];
  y(tokens: number): number;
  yTicks: number[];
  /** The window is above the scale, and its line is drawn past a break in the axis. */
  isBroken: boolean;
  billY(tokens: number): number;
  billTop: number;
}

export function layOut(
  columns: Column[],
  width: number,
  byTime: boolean,
  isWhole: boolean,
): Layout {
  const right = Math.max(width - 2, LEFT + 1);
  const stops = byTime
    ? times(columns)
    : [...columns.map((each) => each.start), columns.at(-1)?.stop ?? 0];
  const [first = 0, last = 0] = [stops[0], stops.at(-1)];
  const span = Math.max(last - first, isWhole && !byTime ? FEWEST_SLOTS : 1e-3);

  const peak = max(columns, ({ row }) => row.size ?? 0) || 0;
  const capacity = max(columns, ({ row }) => row.setup.capacity ?? 0) || 0;
  const isBroken = peak > 0 && peak < capacity * BREAK_BELOW;
  const top = isBroken || !capacity ? peak * 1.08 || 1 : Math.max(peak, capacity);
  const ceiling = isBroken ? TOP + BREAK_HEIGHT : TOP;
  const y = (tokens: number) => (tokens > top ? TOP : BASE - (tokens / top) * (BASE - ceiling));
  const billTop = max(columns, ({ billed }) => billed ?? 0) || 0;
  return {
    right,
    edges: stops.map((each) => LEFT + ((each - first) / span) * (right - LEFT)),
    y,
    yTicks: peak || capacity ? ticks(0, top, 3).filter(Number.isInteger) : [],
    isBroken,
    billY: (tokens) => BILL_BASE - (tokens / (billTop || 1)) * (BILL_BASE - BILL_TOP),
    billTop,
  };
}

/** Each column lasts until the next begins. Clocks can go back, and columns cannot. */
export function times(columns: Column[]): number[] {
  let latest = columns.find((each) => each.startedAt !== null)?.startedAt ?? 0;
  const starts = columns.map((each) => {
    latest = Math.max(latest, each.startedAt ?? latest);
    return latest;
  });
  const usual = (latest - (starts[0] ?? 0)) / Math.max(columns.length - 1, 1) || 1;
  return [...starts, latest + usual];
}

export const indexAt = ({ edges }: Layout, x: number) =>
  Math.max(0, Math.min(bisectRight(edges, x) - 1, edges.length - 2));

/** A column's left and right, less a gap where there is room for one. */
export function sides({ edges }: Layout, index: number, isSingle = true): [number, number] {
  const [left = 0, right = 0] = [edges[index], edges[index + 1]];
  const gap = isSingle && right - left >= 7 ? Math.min((right - left) * 0.09, 4) : 0;
  return [left + gap, right - gap];
}

const round = (value: number) => Math.round(value * 10) / 10;

export const box = (left: number, right: number, bottom: number, top: number) =>
  `M${round(left)} ${round(bottom)}V${round(top)}H${round(right)}V${round(bottom)}Z`;

/** A line that holds each column's level across it, and is absent where there is none. */
export function steps(layout: Layout, levels: (number | null)[]): string {
  return levels
    .map((level, index) => {
      if (level === null) return "";
      const y = round(layout.y(level));
      const isLast = index === levels.length - 1;
      const before = levels[index - 1] ?? null;
      const start =
        before === null
          ? `M${round(layout.edges[index] ?? 0)} ${y}`
          : before === level
            ? ""
            : `V${y}`;
      if (!isLast && levels[index + 1] === level) return start;
      return `${start}H${round(isLast ? layout.right : (layout.edges[index + 1] ?? 0))}`;
    })
    .join("");
}

export interface Label {
  x: number;
  text: string;
}

const widthOf = (text: string) =>
  [...text].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 11 : 6.2), 0);

/** The labels that fit from left to right without touching, kept inside the chart. */
export function spaced(labels: Label[], right: number, align: 0 | 0.5, gap = 12): Label[] {
  let taken = -Infinity;
  return labels.flatMap(({ x, text }) => {
    const width = widthOf(text);
    const left = Math.min(x - width * align, right - width);
    if (left < taken || left < 0) return [];
    taken = left + width + gap;
    return [{ x: left + width * align, text }];
  });
}
