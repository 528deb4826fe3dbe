import type { Cell } from "../shared/csv";
import { DASH, type Rounded } from "../shared/format";
import { briefFloor } from "../shared/gaps";
import type { Words } from "../shared/locale";
import type { Figures, Frame, Parameter, Run } from "./frame";
import { ceiling } from "./medians";
import { shortener } from "./names";

export interface Column {
  id: string;
  label: string;
  isText: boolean;
  rank(run: Run): number | null;
  cell(run: Run): Cell;
  text(run: Run): string;
  /** What the text leaves out. */
  title?(run: Run): string | undefined;
}

type Figure = {
  [Key in keyof Figures]: Figures[Key] extends number | null ? Key : never;
}[keyof Figures];

/** The columns after the run's name. */
export function columnsFor(
  { parameters, runs }: Frame,
  { t, count, money, percent }: Words,
): Column[] {
  const figure = (id: Figure, label: string, format = count): Column => ({
    id,
    label: t(`runs.${label}`),
    isText: false,
    rank: (run) => run.figures[id],
    cell: (run) => run.figures[id],
    text: (run) => format(run.figures[id]),
  });
  const context = (id: Figure, label: string): Column => ({
    ...figure(id, label),
    text: (run) => ceiling(count(run.figures[id]), [run]),
  });
  const bill = (id: Figure, format: Rounded = count): Column => ({
    ...figure(id, id),
    text: ({ figures }) =>
      briefFloor(format(figures[id], figures.is_complete), figures.is_complete),
  });
  const cost = bill("cost", money);
  const hasOverhead = runs.some(({ figures }) => figures.overhead_billed !== 0);
  return [
    ...parameters.map(parameterColumn),
    figure("requests", "requests"),
    context("peak_context", "peak"),
    context("final_context", "final"),
    bill("billed"),
    {
      ...cost,
      text: (run) => (run.unpriced.length ? t("compare.no_price") : cost.text(run)),
      title: ({ unpriced }) =>
        unpriced.length ? t("cost.unpriced", { models: unpriced.join(", ") }) : undefined,
    },
    figure("cache_share", "cache", percent),
    figure("compactions", "compactions"),
    ...(hasOverhead ? [bill("overhead_billed"), bill("overhead_cost", money)] : []),
  ];
}

function parameterColumn({ name, values }: Parameter): Column {
  const shorten = shortener(values.flatMap(([kind, text]) => (kind === "text" ? [text] : [])));
  return {
    id: `param ${name}`,
    label: name,
    isText: values.some(([kind]) => kind === "text"),
    rank: ({ params }) => params.get(name)?.rank ?? null,
    cell: ({ params }) => {
      const value = params.get(name);
      return value?.kind === "number" ? { digits: value.text } : (value?.text ?? null);
    },
    text: ({ params }) => shorten(params.get(name)?.text ?? DASH),
    title: ({ params }) => params.get(name)?.text,
  };
}

/** Figures stay numbers, and their marks have columns of their own, named as in `summary()`. */
export function csvRows(
  runs: Run[],
  columns: Column[],
  unreadFiles: number,
  { t }: Words,
): Cell[][] {
  const marks: Record<string, (run: Run) => Cell> = {
    state: ({ figures }) => figures.state,
    is_upper_bound: ({ figures }) => figures.is_upper_bound,
    unpriced: ({ unpriced }) => unpriced.join(", ") || null,
    unread_files: () => unreadFiles,
    is_complete: ({ figures }) => figures.is_complete,
    is_simulated: ({ figures }) => figures.is_simulated,
    notices: ({ advice }) => advice.join(" ") || null,
  };
  const cells = [...columns.map(({ cell }) => cell), ...Object.values(marks)];
  return [
    [t("runs.run"), ...columns.map(({ label }) => label), ...Object.keys(marks)],
    ...runs.map((run) => [run.name, ...cells.map((cell) => cell(run))]),
  ];
}

/** Text in which "run 2" comes before "run 10", and "top 0.85" before "top 0.9". */
export const naturally = (text: string) =>
  text
    .toLowerCase()
    .replace(/(\d+)(\.\d+)?/g, (_, whole: string, part = "") => whole.padStart(40, "0") + part);
