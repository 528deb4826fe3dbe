import { max } from "d3-array";
import { type Column, type Row, SEGMENTS } from "./frame";

export interface Layer {
  part: string;
  tokens(row: Row): number;
  /** Somewhere it is thick enough to be seen, and so to need a key. */
  isVisible: boolean;
}

/** What stays from request to request goes at the bottom, where it lies flat. */
const FOUNDATION = ["unattributed", "system", "tools", "summary"];
const VISIBLE_ABOVE = 0.012;

/** What a column is stacked from, bottom first: the parts of the prompt, or the four counts. */
export function layersOf(kinds: string[] | null, columns: Column[]): Layer[] {
  const parts = kinds ? [...new Set([...FOUNDATION, ...kinds]), "output"] : SEGMENTS;
  const rows = columns.map(({ row }) => row).filter(({ size }) => size !== null);
  const peak = max(rows, ({ size }) => size ?? 0) ?? 0;
  return parts.flatMap((part) => {
    const [kind, segment] = [kinds?.indexOf(part) ?? -1, SEGMENTS.indexOf(part as "output")];
    const tokens = (row: Row) => (kind < 0 ? row.segments[segment] : row.stack?.[kind]) ?? 0;
    const most = max(rows, tokens) ?? 0;
    return most > 0 ? [{ part, tokens, isVisible: most >= peak * VISIBLE_ABOVE }] : [];
  });
}
