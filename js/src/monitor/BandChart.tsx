import { bisectRight, greatest, max, range, sum, ticks } from "d3-array";
import { useId, useMemo } from "preact/hooks";
import { useWidth } from "../shared/hooks";
import { useWords } from "../shared/locale";
import {
  type Band,
  type Cell,
  edgesOf,
  isLit,
  type Lit,
  type Profile,
  stacked,
  zone,
} from "./bands";
import { SEGMENTS } from "./frame";

const [LEFT, TOP, BELOW] = [38, 8, 30];
const BADGE = 8;
const STEPS: Record<string, number> = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1 };

interface Props {
  profile: Profile;
  lit: Lit | null;
  /** What is lit, in words. */
  reading: string;
  onPoint(lit: Lit | null, column?: number): void;
}

export const hueOf = ({ rank, repeat }: Pick<Band, "rank" | "repeat">) =>
  repeat !== undefined ? "repeat" : rank !== undefined ? "dear" : "plain";

function drawingOf(profile: Profile, width: number, height: number) {
  const { columns, bands } = profile;
  const edges = edgesOf(columns, LEFT, width - 2);
  const [peak, base] = [max(columns, ([, , , segments]) => sum(segments)) || 1, height - BELOW];
  const x = (edge: number) => Math.round((edges[edge] ?? 0) * 10) / 10;
  const y = (tokens: number) => Math.round((base - (tokens / peak) * (base - TOP)) * 10) / 10;
  const middle = (column: number) => (x(column) + x(column + 1)) / 2;
  const outline = (cells: Cell[]) => {
    let [path, back] = ["", ""];
    for (const [index, [at, low, high]] of cells.entries()) {
      path += `${back ? "V" : `M${x(at)},`}${y(high)}H${x(at + 1)}`;
      back = `V${y(low)}H${x(at)}${back}`;
      if (cells[index + 1]?.[0] !== at + 1) [path, back] = [`${path}${back}Z`, ""];
    }
    return path;
  };
  const cells = stacked(profile);
  const shapes = bands.map((band, index) => {
    const own = cells[index] ?? [];
    const thickness = max(own, ([, low, high]) => y(low) - y(high)) ?? 0;
    return { band, index, cells: own, path: outline(own), thickness };
  });
  // Each rank stands on its band, as far as it can from those before it.
  const badges: { band: Band; index: number; x: number; y: number }[] = [];
  for (const { band, index, cells: own, thickness } of shapes) {
    if (band.rank === undefined) continue;
    const centre = (x(own[0]?.[0] ?? 0) + x((own.at(-1)?.[0] ?? 0) + 1)) / 2;
    const places = own
      .filter(([, low, high]) => y(low) - y(high) >= thickness / 2)
      .flatMap(([at, low, high]) => {
        const room = Math.floor((x(at + 1) - x(at)) / (5 * BADGE));
        const offsets = range(-room, room + 1).filter((each) => !each || Math.abs(each) < room);
        return offsets.map((each) => ({
          x: middle(at) + each * 2.5 * BADGE,
          y: y((low + high) / 2),
        }));
      });
    const best = greatest(places, (place) => {
      const gaps = badges.map((other) => Math.hypot(other.x - place.x, other.y - place.y));
      return Math.min(2.4 * BADGE, ...gaps) * width - Math.abs(place.x - centre);
    });
    if (best) badges.push({ band, index, ...best });
  }
  const zones = SEGMENTS.map((name, at) => ({ name, path: outline(zone(columns, at)) }));
  return { edges, peak, base, x, y, middle, shapes, badges, zones };
}

/** The items of each prompt, stacked. The shades are the rates, and a band is a window on them. */
export function BandChart({ profile, lit, reading, onPoint }: Props) {
  const { t, short, count } = useWords();
  const [ref, width] = useWidth<HTMLDivElement>();
  const height = width < 400 ? 230 : 330;
  const id = useId();
  const { columns } = profile;
  const drawing = useMemo(() => drawingOf(profile, width, height), [profile, width, height]);
  const { edges, peak, base, x, y, middle, shapes, badges, zones } = drawing;
  const joined = (wanted: (shape: (typeof shapes)[number]) => boolean) =>
    shapes.reduce((path, shape) => (wanted(shape) ? path + shape.path : path), "");
  const rates = zones.map(({ name, path }) => <path key={name} class={name} d={path} />);
  const tinted = (name: string, hue: string, path: string) => (
    <g data-hue={hue} clip-path={`url(#${id}${name})`}>
      <clipPath id={`${id}${name}`}>
        <path d={path} />
      </clipPath>
      {rates}
    </g>
  );
  const picture = useMemo(
    () => (
      <>
        <g data-hue="plain">{rates}</g>
        {["dear", "repeat"].map((hue) =>
          tinted(
            hue,
            hue,
            joined(({ band }) => hueOf(band) === hue),
          ),
        )}
        <path fill={`url(#${id}hatch)`} d={joined(({ band }) => hueOf(band) === "repeat")} />
        <path
          fill={`url(#${id}dots)`}
          d={joined(({ band }) => band.holding.kind === "unattributed")}
        />
        <path class="seams" d={joined(({ thickness }) => thickness >= 2.5)} />
      </>
    ),
    [drawing],
  );
  const shining = shapes.filter(({ band, index }) => isLit(lit, band, index));
  const litPath = shining.map(({ path }) => path).join("");
  const litHue = shining[0]?.band.repeat === undefined ? "dear" : "repeat";

  const point = ({ clientX, clientY, currentTarget }: PointerEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    const [across, down] = [clientX - box.left, clientY - box.top];
    const column = bisectRight(edges, across) - 1;
    const holds = ([at, low, high]: Cell) => at === column && y(high) <= down && down < y(low);
    const found =
      badges.find((each) => Math.hypot(each.x - across, each.y - down) <= BADGE) ??
      shapes.find(({ cells }) => cells.some(holds));
    onPoint(found ? { band: found.index } : null, column);
  };
  const current = lit && "band" in lit ? lit.band : -1;
  const press = (event: KeyboardEvent) => {
    const [last, step] = [shapes.length - 1, STEPS[event.key]];
    const band = step ? current + step : { Home: 0, End: last }[event.key];
    if (event.key === "Escape") onPoint(null);
    if (band === undefined || last < 0) return;
    event.preventDefault();
    onPoint({ band: Math.min(Math.max(band, 0), last) });
  };

  const [first, last] = [columns[0]?.[1] ?? 0, columns.at(-1)?.[2] ?? 0];
  let taken = -Infinity;
  // Where other conversations' requests come between, round numbers may have no column.
  const hasAll = sum(columns, ([requests]) => requests) > last - first;
  const wanted = hasAll ? ticks(first, last, width / 70) : columns.map(([, from]) => from);
  const numbers = wanted.flatMap((number) => {
    const at = columns.findIndex(([, from, to]) => from <= number && number <= to);
    const [, from = 0, to = 0] = columns[at] ?? [];
    const place = x(at) + ((x(at + 1) - x(at)) * (number - from + 0.5)) / (to - from + 1);
    const isCrowded = place < taken + 48 || (last > 99 && place > width - 14);
    if (at < 0 || !Number.isInteger(number) || isCrowded) return [];
    taken = place;
    return (
      <text key={number} x={place} y={height - 4} text-anchor="middle">
        {count(number)}
      </text>
    );
  });
  return (
    <div
      class="bands"
      ref={ref}
      role="slider"
      tabIndex={0}
      aria-label={t("profile.chart")}
      aria-orientation="vertical"
      aria-valuemin={0}
      aria-valuemax={shapes.length}
      aria-valuenow={current + 1}
      aria-valuetext={reading}
      onPointerMove={point}
      onPointerDown={point}
      onPointerLeave={({ pointerType }) => pointerType !== "touch" && onPoint(null)}
      onBlur={() => onPoint(null)}
      onKeyDown={press}
    >
      <svg width={width} height={height} aria-hidden="true">
        <pattern
          id={`${id}hatch`}
          width="5"
          height="5"
          patternUnits="userSpaceOnUse"
          patternTransform="rotate(45)"
        >
          <path class="texture" d="M2,0V5" />
        </pattern>
        <pattern id={`${id}dots`} width="5" height="5" patternUnits="userSpaceOnUse">
          <path class="texture" d="M2,1.75v1.5" />
        </pattern>
        {ticks(0, peak, 4)
          .filter(Number.isInteger)
          .map((tokens) => (
            <g key={tokens}>
              <path class="grid" d={`M${LEFT},${y(tokens)}H${width - 2}`} />
              <text x={LEFT - 6} y={y(tokens) + 4} text-anchor="end">
                {short(tokens)}
              </text>
            </g>
          ))}
        <g class="picture" data-dimmed={litPath ? true : undefined}>
          {picture}
        </g>
        {litPath && (
          <g class="lit" data-hue={litHue}>
            {tinted("lit", litHue, litPath)}
            <path class="rim" d={litPath} />
          </g>
        )}
        <path
          class="diamond"
          d={columns
            .map((each, at) => (each[4] ? `M${middle(at)},${base + 4}l4,4l-4,4l-4,-4Z` : ""))
            .join("")}
        />
        {badges.map(({ band, index, ...at }) => (
          <g
            key={index}
            class="rank"
            data-hue={hueOf(band)}
            transform={`translate(${at.x},${at.y})`}
          >
            <circle r={BADGE} />
            <text y="3.5" text-anchor="middle">
              {(band.rank ?? 0) + 1}
            </text>
          </g>
        ))}
        {numbers}
      </svg>
    </div>
  );
}
