import { max, tickStep } from "d3-array";
import type { Curve, Member } from "./frame";

export const [LEFT, TOP, BASE, HEIGHT] = [40, 8, 236, 258];
/** A window further above every peak than this would flatten the curves. */
const MOST_HEADROOM = 1.7;
const REACH = 14;

export interface Scales {
  x(position: number): number;
  y(tokens: number): number;
  longest: number;
  top: number;
  /** The window, where the runs share one and come near it. */
  window: number | null;
}

export interface Point {
  member: Member;
  position: number;
  tokens: number;
}

export function scalesFor(members: Member[], width: number): Scales {
  const longest = Math.max(max(members, ({ run }) => run.curve.x.at(-1)) ?? 0, 2);
  const peak = max(members, ({ run }) => run.figures.peak_context) || 1000;
  const [shared = null, ...others] = new Set(
    members.flatMap(({ run }) => run.figures.capacity ?? []),
  );
  const window = shared && !others.length && shared <= peak * MOST_HEADROOM ? shared : null;
  const highest = Math.max(peak, window ?? 0);
  const step = tickStep(0, highest, 4);
  const top = Math.min(Math.ceil(highest / step) * step, highest * 1.08);
  return {
    x: (position) => LEFT + ((position - 1) / (longest - 1)) * (width - LEFT - 6),
    y: (tokens) => BASE - (tokens / top) * (BASE - TOP),
    longest,
    top,
    window,
  };
}

/** The line breaks where a request was not measured. A lone reading is a dot. */
export function pathOf(curve: Curve, { x, y }: Scales): string {
  return curve.y
    .map((tokens, index) => {
      if (tokens === null) return "";
      const at = `${x(curve.x[index] ?? 0).toFixed(1)} ${y(tokens).toFixed(1)}`;
      if ((curve.y[index - 1] ?? null) !== null) return `L${at}`;
      return (curve.y[index + 1] ?? null) === null ? `M${at}m-1.5 0a1.5 1.5 0 1 0 0-.01` : `M${at}`;
    })
    .join("");
}

/** The nearest reading on the curve that passes closest to the pointer, if one is within reach. */
export function nearest(
  members: Member[],
  scales: Scales,
  left: number,
  top: number,
): Point | null {
  let [best, least]: [Point | null, number] = [null, REACH];
  for (const member of members) {
    const { x, y } = member.run.curve;
    for (const [index, position] of x.entries()) {
      const tokens = y[index] ?? null;
      if (tokens === null) continue;
      const next = y[index + 1] ?? null;
      const end =
        next === null ? { position, tokens } : { position: x[index + 1] ?? 0, tokens: next };
      const [fromX, fromY] = [left - scales.x(position), top - scales.y(tokens)];
      const [dx, dy] = [
        scales.x(end.position) - scales.x(position),
        scales.y(end.tokens) - scales.y(tokens),
      ];
      const along = Math.min(Math.max((fromX * dx + fromY * dy) / (dx * dx + dy * dy || 1), 0), 1);
      const distance = Math.hypot(fromX - along * dx, fromY - along * dy);
      if (distance < least) {
        least = distance;
        best = { member, ...(along > 0.5 ? end : { position, tokens }) };
      }
    }
  }
  return best;
}
