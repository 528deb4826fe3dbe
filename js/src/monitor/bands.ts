/** The shapes that `ctxwidget.view.bands` sends, and how its bands are stacked. */
import { sum } from "d3-array";
import type { Figure } from "./frame";

export interface Share {
  billed: number;
  cost: Figure;
  share: number;
}

export interface Holding {
  items: number;
  tokens: number;
  first: number;
  last: number;
  paid: Share;
  kind?: string;
  tool?: string;
  call_id?: string;
  label?: string;
  versions?: number;
}

export interface Band {
  holding: Holding;
  heights: [column: number, tokens: number][];
  rank?: number;
  repeat?: number;
}

export type ProfileColumn = [
  requests: number,
  first: number,
  last: number,
  segments: number[],
  misses: number,
  cause: string | null,
];

export interface Profile {
  as_of: number;
  whole: Share;
  is_complete: boolean;
  is_partly_priced: boolean;
  is_by_cost: boolean;
  unseen: number;
  columns: ProfileColumn[];
  bands: Band[];
  dearest: Holding[];
  parts: [kind: string, tool: string | null, paid: Share][];
  smaller: Share | null;
  unattributed: Share | null;
  others: Share | null;
  repeats: Holding[];
  repeated: Share | null;
  misses: [requests: number, cost: Figure];
}

/** What is pointed at: one band, or all the copies of one repeat. */
export type Lit = { band: number } | { repeat: number };

export const isLit = (lit: Lit | null, band: Band, index: number) =>
  lit !== null && ("band" in lit ? lit.band === index : lit.repeat === band.repeat);

/** The tokens between which something lies in one column. */
export type Cell = [column: number, low: number, high: number];

/** Each band's cells. Where estimates add up to more than a prompt, each has its share of it. */
export function stacked({ columns, bands }: Pick<Profile, "columns" | "bands">): Cell[][] {
  const reached = columns.map(() => 0);
  const cells = bands.map(({ heights }) =>
    heights.flatMap(([start, tokens], step) => {
      const length = tokens > 0 ? (heights[step + 1]?.[0] ?? columns.length) - start : 0;
      return Array.from({ length }, (_, offset): Cell => {
        const low = reached[start + offset] ?? 0;
        reached[start + offset] = low + tokens;
        return [start + offset, low, low + tokens];
      });
    }),
  );
  const scales = columns.map(([, , , segments], column) =>
    Math.min(sum(segments.slice(0, 3)) / (reached[column] || 1), 1),
  );
  return cells.map((band) =>
    band.map(([at, low, high]) => [at, low * (scales[at] ?? 1), high * (scales[at] ?? 1)]),
  );
}

/** The cells of one of the four counts: a prompt is read from the cache, written, then fresh. */
export const zone = (columns: ProfileColumn[], segment: number): Cell[] =>
  columns.map(([, , , segments], at) => [
    at,
    sum(segments.slice(0, segment)),
    sum(segments.slice(0, segment + 1)),
  ]);

const MISS_WIDTH = 3;

/** The columns' edges. Each request is as wide as any other, but a lone miss is never too thin. */
export function edgesOf(columns: ProfileColumn[], left: number, right: number): number[] {
  const each = (right - left) / sum(columns, ([requests]) => requests);
  const lone = columns.map(([requests, , , , misses]) => requests === 1 && misses === 1);
  // Many misses must not crowd out the rest.
  const least = Math.min(MISS_WIDTH, (right - left) / 12 / sum(lone, Number));
  const widths = columns.map(([requests], at) => Math.max(requests * each, lone[at] ? least : 0));
  const [scale, edges] = [(right - left) / sum(widths), [left]];
  for (const width of widths) edges.push((edges.at(-1) ?? 0) + width * scale);
  return edges;
}
