import { DASH, type Rounded } from "../shared/format";
import { briefFloor } from "../shared/gaps";
import type { Words } from "../shared/locale";
import { type Figures, own, type Parameter, type Run } from "./frame";

export interface Column {
  id: string;
  label: string;
  isText: boolean;
  value(run: Run): Parameter;
  text(run: Run): string;
}

type Figure = {
  [Key in keyof Figures]: Figures[Key] extends number | null ? Key : never;
}[keyof Figures];

/** The columns after the run's name. */
export function columnsFor(
  parameters: string[],
  runs: Run[],
  { t, count, money, percent }: Words,
): Column[] {
  const figure = (id: Figure, label: string, format = count, isContext = false): Column => ({
    id,
    label: t(`runs.${label}`),
    isText: false,
    value: (run) => run.figures[id],
    text: ({ figures }) =>
      (isContext && figures.is_upper_bound && figures[id] !== null ? "≤ " : "") +
      format(figures[id]),
  });
  const bill = (id: "billed" | "cost", format: Rounded = count): Column => ({
    ...figure(id, id),
    text: ({ figures }) =>
      briefFloor(format(figures[id], figures.is_complete), figures.is_complete),
  });
  const parameter = (name: string): Column => ({
    id: `param ${name}`,
    label: name,
    isText: runs.some((run) => typeof (own(run.params, name) ?? 0) !== "number"),
    value: (run) => own(run.params, name),
    text: (run) => String(own(run.params, name) ?? DASH),
  });
  return [
    ...parameters.map(parameter),
    figure("requests", "requests"),
    figure("peak_context", "peak", count, true),
    figure("final_context", "final", count, true),
    bill("billed"),
    bill("cost", money),
    figure("cache_share", "cache", percent),
    figure("compactions", "compactions"),
  ];
}

/** Text in which "run 2" comes before "run 10". */
export const naturally = (text: string) =>
  text.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(16, "0"));

export function sortKey(column: Column, run: Run): string | number | null {
  const value = column.value(run);
  if (value === null) return null;
  return column.isText ? naturally(String(value)) : Number(value);
}
