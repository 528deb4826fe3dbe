/** What `ctxwidget.runs.comparing.frame` sends, and the view's own look at it. */
import type { Frame as MonitorFrame } from "../monitor/frame";
import type { Words } from "../shared/locale";

export type Parameter = string | number | boolean | null;

export interface Figures {
  model: string | null;
  state: string;
  requests: number;
  peak_context: number | null;
  final_context: number | null;
  capacity: number | null;
  is_upper_bound: boolean;
  billed: number | null;
  inherited: number;
  cost: number | null;
  cache_share: number | null;
  compactions: number;
  is_complete: boolean;
}

export interface Curve {
  x: number[];
  y: (number | null)[];
}

export interface Run {
  name: string;
  params: Record<string, Parameter>;
  figures: Figures;
  curve: Curve;
  advice: string[];
}

interface GroupFigures {
  peak: number | null;
  billed: number | null;
  cost: number | null;
  is_complete: boolean;
}

export interface Grouping {
  key: string;
  groups: (GroupFigures & { label: string | null; members: number[] })[];
}

export interface Frame {
  runs: Run[];
  parameters: string[];
  groupings: Grouping[];
  whole: {
    billed: number | null;
    requests: number;
    cost: number | null;
    unpriced: string[];
    cached: number | null;
    is_complete: boolean;
  };
  advice: string[];
  errors: string[];
  error_count: number;
  details: Record<string, MonitorFrame>;
}

export interface Choices {
  group_by: string | null;
  selected: string | null;
  _request: number | null;
}

export interface Group extends GroupFigures {
  /** Unique among all groupings. */
  id: string;
  label: string;
  colour: string;
  runs: Run[];
}

/** A run with the group that it is drawn in. */
export interface Member {
  run: Run;
  group: Group;
}

/** What the pointer or the focus is on: a run's name or a group's id. */
export type Spotlight = { run: string } | { group: string } | null;

const PALETTE_SIZE = 8;

function colourOf(index: number, count: number): string {
  if (count <= PALETTE_SIZE) return `var(--series-${index})`;
  return `oklch(var(--series-lightness) 0.15 ${Math.round(290 - (index / (count - 1)) * 270)})`;
}

export function groupsOf(frame: Frame, { key, groups }: Grouping, { t }: Words): Group[] {
  return groups.map(({ label, members, ...medians }, index) => ({
    ...medians,
    id: JSON.stringify([key, label]),
    label: label ?? t(key ? "compare.unset" : "compare.all"),
    colour: colourOf(index, groups.length),
    runs: members.flatMap((position) => frame.runs[position] ?? []),
  }));
}

/** A key such as "constructor" is a name like any other. */
export const own = <T>(record: Record<string, T>, key: string): T | null =>
  Object.hasOwn(record, key) ? (record[key] ?? null) : null;

export function matches({ name, params, figures }: Run, filter: string): boolean {
  const pairs = Object.entries(params).map(([key, value]) => `${key}=${value}`);
  const text = [name, figures.model, ...pairs].join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}
