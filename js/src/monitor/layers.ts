import { max } from "d3-array";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { type Column, SEGMENTS, type TimelineRow } from "./frame";

export interface Layer {
  part: string;
  tool: string | null;
  /** The name of its colour. */
  shade: string;
  tokens(row: TimelineRow): number;
  /** Somewhere it is thick enough to be seen, and so to need a key. */
  isVisible: boolean;
}

/** What stays from request to request goes at the bottom, where it lies flat. */
const FOUNDATION = ["unattributed", "system", "tools", "summary"];
const VISIBLE_ABOVE = 0.012;
const TOOL_SHADES = ["tool_result", "second_tool", "third_tool"];

/** The tools whose results have a shade of their own, the largest first. */
export function leadingTools(columns: Column[]): string[] {
  const peaks = new Map<string, number>();
  for (const { row } of columns) {
    for (const [index, tool] of row.setup.tools.entries()) {
      peaks.set(tool, Math.max(peaks.get(tool) ?? 0, row.by_tool[index] ?? 0));
    }
  }
  const ranked = [...peaks].sort(([, first], [, second]) => second - first);
  return ranked.slice(0, TOOL_SHADES.length).map(([tool]) => tool);
}

export const LeadingTools = createContext<string[]>([]);

function shadeOf(leading: string[], part: string, tool: string | null): string {
  if (part !== "tool_result" || leading.length === 0) return part;
  return TOOL_SHADES[leading.indexOf(tool ?? "")] ?? "other_tools";
}

export function useShade(): (part: string, tool: string | null) => string {
  const leading = useContext(LeadingTools);
  return (part, tool) => shadeOf(leading, part, tool);
}

/** What a column is stacked from, bottom first: the parts of the prompt, or the four counts. */
export function layersOf(kinds: string[] | null, leading: string[], columns: Column[]): Layer[] {
  const rows = columns.map(({ row }) => row).filter(({ size }) => size !== null);
  const peak = max(rows, ({ size }) => size ?? 0) ?? 0;
  const layer = (part: string, tool: string | null, tokens: Layer["tokens"], name = part) => {
    const most = max(rows, tokens) ?? 0;
    const [shade, isVisible] = [shadeOf(leading, part, tool), most >= peak * VISIBLE_ABOVE];
    return most > 0 ? [{ part: name, tool, shade, tokens, isVisible }] : [];
  };
  const ofTool = (tool: string) => (row: TimelineRow) =>
    row.by_tool[row.setup.tools.indexOf(tool)] ?? 0;
  const parts = kinds ? [...new Set([...FOUNDATION, ...kinds]), "output"] : SEGMENTS;
  return parts.flatMap((part) => {
    const [kind, segment] = [kinds?.indexOf(part) ?? -1, SEGMENTS.indexOf(part as "output")];
    const whole = (row: TimelineRow) => (kind < 0 ? row.segments[segment] : row.stack?.[kind]) ?? 0;
    if (part !== "tool_result" || leading.length === 0) return layer(part, null, whole);
    const rest = (row: TimelineRow) =>
      leading.reduce((left, tool) => left - ofTool(tool)(row), whole(row));
    const named = leading.flatMap((tool) => layer(part, tool, ofTool(tool)));
    return [...named, ...layer(part, null, rest, "other_tools")];
  });
}
