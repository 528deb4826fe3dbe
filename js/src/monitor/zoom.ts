import type { Column } from "./frame";

/** Positions from `start` to `stop`. With no `stop` it keeps up with new requests. */
export interface Zoom {
  start: number;
  stop: number | null;
}

export const WHOLE: Zoom = { start: 0, stop: null };
const NARROWEST = 4;

/** The stretch from `start` to `stop`, widened and moved to fit among `count` requests. */
export function zoomTo(start: number, stop: number, count: number): Zoom {
  const width = Math.min(Math.max(Math.round(stop - start), NARROWEST), count);
  const first = Math.max(0, Math.min(Math.round((start + stop - width) / 2), count - width));
  return { start: first, stop: first + width >= count ? null : first + width };
}

/** Zoom by `factor`, keeping the position `around` where it is on screen. */
export function scaled(zoom: Zoom, factor: number, around: number, count: number): Zoom {
  const stop = zoom.stop ?? count;
  const centre = Math.min(Math.max(around, zoom.start), stop);
  return zoomTo(centre - (centre - zoom.start) * factor, centre + (stop - centre) * factor, count);
}

export function panned(zoom: Zoom, by: number, count: number): Zoom {
  return zoomTo(zoom.start + by, (zoom.stop ?? count) + by, count);
}

export const canNarrow = (zoom: Zoom, count: number) =>
  (zoom.stop ?? count) - zoom.start > NARROWEST;

/** The columns in view: the `finer` ones that the kernel sent, then the frame's own. */
export function visible(columns: Column[], finer: Column[], { start, stop }: Zoom): Column[] {
  const covered = finer.at(-1)?.stop ?? start;
  const rest = columns.filter((each) => each.stop > covered && each.start < (stop ?? Infinity));
  return [
    ...finer,
    ...rest.map((each) =>
      finer.length && each.start < covered ? { ...each, start: covered } : each,
    ),
  ];
}
