/** The figures of several runs, with their marks. They are worked out here, as the filter is. */
import { median } from "d3-array";
import { DASH } from "../shared/format";
import { briefFloor } from "../shared/gaps";
import type { Words } from "../shared/locale";
import type { Run } from "./frame";

export type Unit = "billed" | "cost";

/** Of the runs whose figure is known. */
export const medianOf = (runs: Run[], figure: Unit | "peak_context") =>
  median(runs, (run) => run.figures[figure]) ?? null;

const hasBound = (runs: Run[]) => runs.some(({ figures }) => figures.is_upper_bound);

/** A figure of these runs' contexts, marked if any of those is an upper bound. */
export const ceiling = (figure: string, runs: Run[]) =>
  figure !== DASH && hasBound(runs) ? `≤ ${figure}` : figure;

export const medianPeak = (runs: Run[], { short, shortCeiling }: Words) =>
  ceiling((hasBound(runs) ? shortCeiling : short)(medianOf(runs, "peak_context")), runs);

export function medianBill(runs: Run[], unit: Unit, { short, money }: Words): string {
  const isComplete = runs.every(({ figures }) => figures.is_complete);
  return briefFloor(
    (unit === "cost" ? money : short)(medianOf(runs, unit), isComplete),
    isComplete,
  );
}

/** What to say of each median that leaves runs out. */
export const omissions = (runs: Run[], { t }: Words): string[] =>
  (["billed", "cost"] as const).flatMap((unit) => {
    const known = runs.filter(({ figures }) => figures[unit] !== null).length;
    return known > 0 && known < runs.length
      ? [t(`compare.partial_${unit}`, { known, n: runs.length })]
      : [];
  });
