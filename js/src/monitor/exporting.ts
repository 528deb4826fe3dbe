import type { Cell } from "../shared/csv";
import type { Ask } from "../shared/widget";
import { type Frame, rowsOf, SEGMENTS, type Stretch, type TimelineRow } from "./frame";

const PAGE = 2000;

/** Names follow `to_frame()` in every locale, so that a script can read the file. */
const COLUMNS: [name: string, cell: (row: TimelineRow) => Cell][] = [
  ["request", (row) => row.number],
  ["turn", (row) => row.turn],
  ["started_at", (row) => (row.at === null ? null : new Date(row.at * 1000).toISOString())],
  ["status", (row) => row.setup.status],
  ["model", (row) => row.setup.model],
  ["context", (row) => row.size],
  ["capacity", (row) => row.setup.capacity],
  ["source", (row) => (row.size === null ? null : row.setup.source)],
  ["change", (row) => row.growth],
  ...SEGMENTS.map((name, index): (typeof COLUMNS)[0] => [
    name,
    (row) => row.segments[index] ?? null,
  ]),
  ["billed", (row) => row.processed],
  ["cost", (row) => row.cost],
  ["drop", (row) => row.drop?.cause ?? null],
  ["trigger", (row) => row.drop?.trigger ?? null],
  ["cache_miss", (row) => row.miss?.[0] ?? null],
  ["is_complete", (row) => row.setup.is_request_complete],
  ["is_simulated", (row) => row.setup.is_simulated],
];

export const tableOf = (rows: TimelineRow[], isRunComplete: boolean): Cell[][] => [
  [...COLUMNS.map(([name]) => name), "is_run_complete"],
  ...rows.map((row) => [...COLUMNS.map(([, cell]) => cell(row)), isRunComplete]),
];

/** The frame's rows, after the older ones if there is a kernel to ask. Null if it goes meanwhile. */
export async function everyRow({ timeline, count, conversation }: Frame, ask: Ask | null) {
  const pages: TimelineRow[][] = [];
  const older = count - timeline.rows.length;
  for (let start = 0; ask && start < older; start += PAGE) {
    const stop = Math.min(start + PAGE, older);
    const page = await ask({ type: "stretch", conversation, start, stop, is_whole: true });
    if (page === null) return null;
    pages.push(rowsOf(page as Stretch));
  }
  return [...pages.flat(), ...rowsOf(timeline)];
}
