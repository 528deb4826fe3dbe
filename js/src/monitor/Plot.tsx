/** The timeline's drawing. It changes only with the data, never with the pointer. */
import { max, ticks } from "d3-array";
import { useWords } from "../shared/locale";
import { colourOf } from "../shared/Swatch";
import type { Column, Drop } from "./frame";
import type { Layer } from "./layers";
import {
  BASE,
  BILL_BASE,
  BILL_TOP,
  box,
  indexAt,
  type Label,
  type Layout,
  LEFT,
  sides,
  spaced,
  steps,
  TOP,
  times,
} from "./layout";

interface Props {
  columns: Column[];
  layers: Layer[];
  layout: Layout;
  byTime: boolean;
  /** A compaction that no request has followed yet. */
  pending: Drop | null;
}

export function Plot(props: Props) {
  return (
    <g>
      <Scale {...props} />
      <Stacks {...props} />
      <Limits {...props} />
      <Drops {...props} />
      <Turns {...props} />
      <RunningBill {...props} />
      <Axis {...props} />
    </g>
  );
}

const Labels = ({ labels, y, anchor }: { labels: Label[]; y: number; anchor?: "middle" }) => (
  <>
    {labels.map(({ x, text }) => (
      <text key={x} x={x} y={y} text-anchor={anchor}>
        {text}
      </text>
    ))}
  </>
);

const ScaleLabel = ({ y, text }: { y: number; text: string }) => (
  <text x={LEFT - 7} y={y + 3.5} text-anchor="end">
    {text}
  </text>
);

function Scale({ columns, layout: { y, yTicks, right, isBroken } }: Props) {
  const { short } = useWords();
  const capacity = max(columns, ({ row }) => row.setup.capacity) ?? null;
  const shown = yTicks.filter((each) => capacity === null || Math.abs(y(each) - y(capacity)) > 14);
  return (
    <>
      <path
        class="grid"
        d={shown.map((each) => `M${LEFT} ${Math.round(y(each)) + 0.5}H${right}`).join("")}
      />
      {[...shown, ...(capacity === null ? [] : [capacity])].map((each) => (
        <ScaleLabel key={each} y={y(each)} text={short(each)} />
      ))}
      {isBroken && <path class="break" d={`M${LEFT - 19} ${TOP + 13}l10 -4m-10 7.5l10 -4`} />}
    </>
  );
}

function Stacks({ columns, layers, layout }: Props) {
  const paths = layers.map(() => "");
  let [bounds, unmeasured] = ["", ""];
  for (const [index, { row, start, stop }] of columns.entries()) {
    const [left, right] = sides(layout, index, stop - start === 1);
    if (row.size === null) {
      unmeasured += box(left, right, BASE, BASE - 7);
      continue;
    }
    let height = 0;
    for (const [at, { tokens }] of layers.entries()) {
      const top = Math.min(height + tokens(row), row.size);
      if (top > height) paths[at] += box(left, right, layout.y(height), layout.y(top));
      height = top;
    }
    if (row.setup.is_bound) bounds += box(left, right, BASE, layout.y(row.size));
  }
  return (
    <>
      <pattern
        id="hatch"
        width="5"
        height="5"
        patternUnits="userSpaceOnUse"
        patternTransform="rotate(45)"
      >
        <rect class="stripe" width="2" height="5" />
      </pattern>
      {layers.map(({ shade }, at) => (
        <path key={shade} d={paths[at]} fill={colourOf(shade)} />
      ))}
      <path class="unmeasured" d={unmeasured} />
      <path d={bounds + unmeasured} fill="url(#hatch)" />
    </>
  );
}

function Limits({ columns, layout }: Props) {
  const thresholds = columns.map(({ row }) =>
    layout.isBroken && layout.y(row.setup.threshold ?? 0) === TOP ? null : row.setup.threshold,
  );
  return (
    <>
      <path class="threshold" d={steps(layout, thresholds)} />
      <path
        class="window"
        d={steps(
          layout,
          columns.map(({ row }) => row.setup.capacity),
        )}
      />
    </>
  );
}

function Drops({ columns, layout: { edges, right }, pending }: Props) {
  const { t, short } = useWords();
  const drops = [...columns.map((each) => each.drop), pending].flatMap((drop, index) =>
    drop && drop.cause !== "reply" ? [{ drop, x: Math.min(edges[index] ?? 0, right - 4) }] : [],
  );
  const isDense = drops.length > (right - LEFT) / 16;
  const labels = drops.map(({ x, drop: { cause, trigger, before } }) => {
    const name = trigger && cause === "compaction" ? t(`trigger.${trigger}`) : t(`mark.${cause}`);
    const text =
      before === undefined ? name : t("drop.from", { cause: name, tokens: short(before) });
    return { x, text };
  });
  const whose = (isReported: boolean) =>
    drops.filter(({ drop }) => ["compaction", "cleared"].includes(drop.cause) === isReported);
  const heads = (some: typeof drops) =>
    some.map(({ x }) => `M${x - 3.5} ${TOP - 6}h7l-3.5 5.5Z`).join("");
  return (
    <>
      {!isDense && (
        <path
          class="drop-line"
          d={drops.map(({ x }) => `M${Math.round(x) + 0.5} ${TOP}V${BASE}`).join("")}
        />
      )}
      <path class="drop" d={heads(whose(true))} />
      <path class="drop hollow" d={heads(whose(false))} />
      {!isDense && <Labels labels={spaced(labels, right, 0.5)} y={TOP - 10} anchor="middle" />}
    </>
  );
}

/** The strip under the columns: cache misses, and where turns begin. */
function Turns({ columns, layout }: Props) {
  const { t } = useWords();
  const { edges, right } = layout;
  const starts = columns.flatMap(({ row }, index) =>
    row.turn === columns[index - 1]?.row.turn ? [] : [{ x: edges[index] ?? 0, turn: row.turn }],
  );
  const labels = starts.map(({ x, turn }) => ({ x: x + 4, text: t("axis.turn", { n: turn }) }));
  const named = spaced(labels, Infinity, 0, 20).filter(({ x }) => x < right - 48);
  const marked =
    starts.length > (right - LEFT) / 8 ? named.map(({ x }) => x - 4) : starts.map(({ x }) => x);
  const isNamed = new Set(named.map(({ x }) => x));
  const misses = columns.map(({ misses }, index) => {
    const [left, end] = sides(layout, index);
    return misses ? `M${(left + end) / 2} ${BASE + 2}l3.5 3.5l-3.5 3.5l-3.5 -3.5Z` : "";
  });
  return (
    <>
      <path
        class="turn"
        d={marked
          .map((x) => `M${Math.round(x) + 0.5} ${BASE}v${isNamed.has(x + 4) ? 22 : 5}`)
          .join("")}
      />
      <path class="miss" d={misses.join("")} />
      <Labels labels={named} y={BASE + 21} />
    </>
  );
}

function RunningBill({ columns, layout }: Props) {
  const { t, short } = useWords();
  const { edges, billY, billTop, right } = layout;
  const points = columns.flatMap(({ billed }, index) =>
    billed === null ? [] : [[edges[index + 1] ?? 0, billY(billed)] as const],
  );
  const [first, last] = [points[0], points.at(-1)];
  const from = columns[0]?.start === 0 ? BILL_BASE : first?.[1];
  const line = `M${LEFT} ${from}${points.map(([x, y]) => `L${x.toFixed(1)} ${y.toFixed(1)}`).join("")}`;
  return (
    <>
      <path class="grid" d={`M${LEFT} ${BILL_BASE + 0.5}H${right}`} />
      {last && (
        <>
          <path class="bill-area" d={`${line}V${BILL_BASE}H${LEFT}Z`} />
          <path class="bill-line" d={line} />
          {billTop > 0 && (
            <ScaleLabel y={BILL_TOP} text={short(billTop, columns.at(-1)?.row.setup.is_complete)} />
          )}
          <ScaleLabel y={BILL_BASE} text="0" />
        </>
      )}
      <text x={LEFT} y={BILL_TOP - 6}>
        {t("timeline.bill")}
      </text>
    </>
  );
}

function Axis({ columns, layout, byTime }: Props) {
  const { count, clock } = useWords();
  const { edges, right } = layout;
  const [start = 0, stop = 0] = [columns[0]?.start, columns.at(-1)?.stop];
  const end = edges.at(-1) ?? right;
  const xOf = (position: number) =>
    LEFT + ((position - start + 0.5) / (stop - start)) * (end - LEFT);
  const byRequest = () =>
    ticks(start + 1, stop, (end - LEFT) / 70)
      .filter(Number.isInteger)
      .flatMap((place) => {
        const column = columns[indexAt(layout, xOf(place - 1))];
        if (!column) return [];
        // Other conversations' requests have numbers too, so only an unbroken bucket can be split.
        const isUnbroken = column.last - column.first === column.stop - column.start - 1;
        const position = isUnbroken ? place - 1 : column.start;
        return [{ x: xOf(position), text: count(column.first + position - column.start) }];
      });
  const byClock = () => {
    const stops = times(columns);
    const [first = 0, last = 0] = [stops[0], stops.at(-1)];
    const wanted = (last - first) / Math.max((end - LEFT) / 90, 1);
    const step = CLOCK_STEPS.find((each) => each >= wanted) ?? Math.ceil(wanted / DAY) * DAY;
    const labels: Label[] = [];
    for (let at = Math.ceil(first / step) * step; at <= last; at += step) {
      const text = clock(at, last - first > DAY);
      labels.push({ x: LEFT + ((at - first) / (last - first)) * (end - LEFT), text });
    }
    return labels.length ? labels : [{ x: LEFT + 24, text: clock(first) }];
  };
  return (
    <Labels
      labels={spaced(byTime ? byClock() : byRequest(), right, 0.5)}
      y={BILL_BASE + 15}
      anchor="middle"
    />
  );
}

const DAY = 86400;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
