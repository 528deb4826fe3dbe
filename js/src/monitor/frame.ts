/** The shapes that `ctxwidget.view.frame` sends. Null is a figure that is not known. */
import type { Profile } from "./bands";
import type { WhatIf } from "./replays";

export type Figure = number | null;
export type Level = "calm" | "notice" | "warning" | "critical";
export type State =
  "unknown" | "updating" | "measured" | "simulated" | "doubted" | "stale" | "upper_bound";

export const SEGMENTS = ["cache_read", "cache_write", "input", "output"] as const;
export type Segments = [Figure, Figure, Figure, Figure];

export interface Setup {
  state: State;
  source: string | null;
  is_bound: boolean;
  level: Level;
  model: string | null;
  capacity: Figure;
  capacity_source: string | null;
  is_guess: boolean;
  threshold: Figure;
  format: string | null;
  status: string | null;
  is_partly_priced: boolean;
  /** There is no gap in the whole bill so far, in the turn's, and in the request's own. */
  is_complete: boolean;
  is_turn_complete: boolean;
  is_request_complete: boolean;
  is_simulated: boolean;
  tools: string[];
}

export interface Drop {
  cause: string;
  fell?: number;
  trigger?: string;
  before?: number;
  after?: number;
}

/** One request, and the gauge and the bills as they were then. */
export interface TimelineRow {
  position: number;
  number: number;
  turn: number;
  at: Figure;
  size: Figure;
  growth: Figure;
  processed: Figure;
  cost: Figure;
  stack: number[] | null;
  /** The part of the stack's tool results that each of `setup.tools` has. */
  by_tool: number[];
  miss: [cause: string, tokens: number, cost: Figure] | null;
  drop: Drop | null;
  setup: Setup;
  tokens: Figure;
  last_known: Figure;
  fraction: Figure;
  segments: Segments;
  culprit: [kind: string, tool: string | null, share: number] | null;
  turn_tokens: Figure;
  turn_requests: number;
  billed_tokens: Figure;
  billed_requests: number;
  billed_cost: Figure;
  cached: Figure;
}

export interface Charge {
  total: Figure;
  segments: Segments;
  requests: number;
  cost: Figure;
  saved: Figure;
  cached: Figure;
  unpriced: string[];
  by_model: Record<string, Charge>;
  is_complete: boolean;
}

export interface ConversationRow {
  name: string;
  depth: number;
  is_subagent: boolean;
  is_guessed: boolean;
  state: string;
  model: string | null;
  tokens: Figure;
  is_bound: boolean;
  capacity: Figure;
  fraction: Figure;
  level: Level;
  peak: Figure;
  billed: Figure;
  requests: number;
  cost: Figure;
  is_partly_priced: boolean;
  is_complete: boolean;
  handed_back: Figure;
  returned: Figure;
}

type Part<Rest extends unknown[]> = [kind: string, tool: string | null, tokens: number, ...Rest];

export interface Details {
  billed: Charge;
  agents: ConversationRow[];
  agent_count: number;
  forecast: [low: number, high: number, until: string, growth: number, confidence: number] | null;
  is_stated: boolean;
  parts: Part<[share: number]>[];
  other_parts: [count: number, tokens: number, share: number] | null;
  changes: Part<[items: number]>[];
  largest: Part<[since: number]>[];
  misses: [cause: string, requests: number, tokens: number, cost: Figure][];
}

interface SentMoment {
  row: Omit<TimelineRow, "setup">;
  setup: Setup;
  details: Details | null;
}

export interface Stretch {
  buckets: [
    start: number,
    stop: number,
    first: number,
    last: number,
    startedAt: Figure,
    resets: number,
    falls: number,
    misses: number,
    drop: Drop | null,
    peak: unknown[],
  ][];
  rows: unknown[][];
  setups: Record<number, Setup>;
  fields: string[];
}

export interface Frame {
  name: string | null;
  is_compact: boolean;
  /** It is shown as one line that unfolds. */
  is_brief: boolean;
  thresholds: number[];
  kinds: string[];
  conversation: string | null;
  count: number;
  now: SentMoment;
  then: SentMoment[];
  turn: Charge;
  cell: Charge | null;
  compaction: string | null;
  timeline: Stretch;
  limits?: { label: string; text: string; share: number; is_floor: boolean }[];
  advice: string[];
  faults: number;
  /** Only in a page that cannot ask for it. */
  profile?: Profile | null;
  /** The same. Null says that the run is too long for a report to replay. */
  what_if?: WhatIf | null;
}

/** The requests at the positions from `start` to `stop`, shown by `row`, the largest of them. */
export interface Column {
  start: number;
  stop: number;
  first: number;
  last: number;
  startedAt: Figure;
  drops: number;
  misses: number;
  drop: Drop | null;
  /** The height of the running bill. */
  billed: Figure;
  row: TimelineRow;
}

export interface FrameMoment {
  row: TimelineRow;
  /** Null for an earlier request, until the kernel is free to work them out. */
  details: Details | null;
  isPast: boolean;
}

function rowOf({ fields, setups }: Stretch, cells: unknown[]): TimelineRow {
  const row: Record<string, unknown> = {};
  for (const [index, field] of fields.entries()) row[field] = cells[index];
  row.setup = setups[row.setup as number];
  return row as unknown as TimelineRow;
}

export const rowsOf = (stretch: Stretch) => stretch.rows.map((cells) => rowOf(stretch, cells));

export function columnsOf(stretch: Stretch): Column[] {
  const buckets = stretch.buckets.map(
    ([start, stop, first, last, startedAt, resets, falls, misses, drop, peak]): Column => {
      const row = rowOf(stretch, peak);
      return {
        start,
        stop,
        first,
        last,
        startedAt,
        drops: resets + falls,
        misses,
        drop,
        billed: row.billed_tokens,
        row,
      };
    },
  );
  const singles = rowsOf(stretch).map(
    (row): Column => ({
      start: row.position,
      stop: row.position + 1,
      first: row.number,
      last: row.number,
      startedAt: row.at,
      drops: Number(row.drop !== null),
      misses: Number(row.miss !== null),
      drop: row.drop,
      billed: row.billed_tokens,
      row,
    }),
  );
  return [...buckets, ...singles];
}

/** The chosen request as fully as it is known, else the present. */
export function momentOf(
  frame: Frame,
  selected: Figure,
  rows: (TimelineRow | undefined)[],
): FrameMoment {
  const sent = frame.then.find(({ row }) => row.number === selected);
  const row = sent ? null : rows.find((each) => each?.number === selected);
  if (row) return { row, details: null, isPast: true };
  const { row: figures, setup, details } = sent ?? frame.now;
  return { row: { ...figures, setup }, details, isPast: sent !== undefined };
}
