/** What `ctxwidget.runs.comparing.frame` sends, and the view's own look at it. */
import type { Frame as MonitorFrame } from "../monitor/frame";
import type { Listing } from "../monitor/replays";
import type { Words } from "../shared/locale";
import { shortener } from "./names";

/** A parameter's value as Python spells it. nan and None have no `rank` among the others. */
export interface Value {
  kind: "number" | "bool" | "text" | "nan" | "none";
  text: string;
  rank: number | null;
}

export interface Parameter {
  name: string;
  values: [Value["kind"], string][];
  places: (number | null)[];
}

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
  is_simulated: boolean;
  overhead_billed: number | null;
  overhead_cost: number | null;
}

export interface Curve {
  x: number[];
  y: (number | null)[];
  bounds: number[];
}

interface RunRow {
  name: string;
  folder: string | null;
  task: string | null;
  /** A replay has none. */
  score: number | null;
  figures: Figures;
  unpriced: string[];
  curve: Curve;
  advice: string[];
}

export interface Run extends RunRow {
  params: Map<string, Value>;
}

export interface Grouping {
  key: string;
  groups: { label: string | null; members: number[]; is_simulated: boolean }[];
}

interface Bill {
  billed: number | null;
  requests: number;
  cost: number | null;
  unpriced: string[];
  cached: number | null;
  is_complete: boolean;
}

export interface Frame {
  runs: RunRow[];
  parameters: Parameter[];
  groupings: Grouping[];
  whole: Bill;
  /** The share of `whole` that judges and their like processed. */
  overhead: Bill | null;
  advice: string[];
  errors: string[];
  error_count: number;
  details: Record<string, MonitorFrame>;
  suggestions: Listing | null;
}

export interface Choices {
  group_by: string | null;
  selected: string | null;
  _request: number | null;
}

export interface Group {
  /** Unique among all groupings. */
  id: string;
  label: string;
  shortLabel: string;
  colour: string;
  isSimulated: boolean;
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

export const runsOf = ({ runs, parameters }: Frame): Run[] =>
  runs.map((row, position) => {
    const params = new Map<string, Value>();
    for (const { name, values, places } of parameters) {
      const place = places[position] ?? -1;
      const [kind, text = ""] = values[place] ?? [];
      const rank = kind === "nan" || kind === "none" ? null : place;
      if (kind) params.set(name, { kind, text, rank });
    }
    return { ...row, params };
  });

export const settingsOf = ({ params }: Run) =>
  [...params].map(([key, { text }]) => `${key} ${text}`).join(" · ");

export function groupsOf(runs: Run[], { key, groups }: Grouping, { t }: Words): Group[] {
  const shorten = shortener(groups.flatMap(({ label }) => label ?? []));
  const isByReplay = key === "replay" && groups.some((group) => group.is_simulated);
  const rest = t(isByReplay ? "state.measured" : key ? "compare.unset" : "compare.all");
  return groups.map(({ label, members, is_simulated }, index) => ({
    id: JSON.stringify([key, label, is_simulated]),
    isSimulated: is_simulated,
    label: label ?? rest,
    shortLabel: shorten(label ?? rest),
    colour: colourOf(index, groups.length),
    runs: members.flatMap((position) => runs[position] ?? []),
  }));
}

/** A key such as "constructor" is a name like any other. */
export const own = <T>(record: Record<string, T>, key: string): T | null =>
  Object.hasOwn(record, key) ? (record[key] ?? null) : null;
