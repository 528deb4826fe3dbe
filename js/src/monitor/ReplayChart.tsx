import { max, ticks } from "d3-array";
import { useWidth } from "../shared/hooks";
import { useWords } from "../shared/locale";
import { LEFT } from "./layout";
import { type Curve, type Option, plotted, type Stop, type WhatIf } from "./replays";

const [TOP, BASE, HEIGHT] = [18, 158, 176];
/** Below this share of the window, curves drawn to its scale would be too flat to compare. */
const BREAK_BELOW = 0.5;
const BREAK_HEIGHT = 20;

/** The replay's curve over the recorded one. The scale holds still while the slider moves. */
export function ReplayChart({ run, option, stop }: { run: WhatIf; option: Option; stop: Stop }) {
  const { t, short, count, money } = useWords();
  const [ref, width] = useWidth<HTMLDivElement>();
  const { numbers } = run;
  const plot = plotted(run, option);
  const isCost = plot === "costs";
  const window = isCost ? null : run.window;
  const curveOf = (each: Stop | WhatIf): Curve => each[plot] ?? [];
  const [first = 1, last = 1] = [numbers[0], numbers.at(-1)];
  const right = width - 4;
  const peak = max([run, ...option.stops].flatMap((each) => curveOf(each).map(Number))) || 1;
  const isBroken = window !== null && peak < window * BREAK_BELOW;
  const top = isBroken ? peak : Math.max(peak, window ?? 0);
  const ceiling = isBroken ? TOP + BREAK_HEIGHT : TOP;
  const left = isCost ? LEFT + 14 : LEFT;
  const x = (number: number) =>
    left +
    ((Math.min(Math.max(number, first), last) - first) / (last - first || 1)) * (right - left);
  const y = (value: number) => (value > top ? TOP : BASE - (value / top) * (BASE - ceiling));
  const line = (curve: Curve) => {
    const points = curve.flatMap((value, at) =>
      value === null ? [] : `${x(numbers[at] ?? 0).toFixed(1)} ${y(value).toFixed(1)}`,
    );
    return `M${points.join("L")}H${right}`;
  };
  const area = (curve: Curve) => `${line(curve)}V${BASE}H${left}Z`;
  const recorded = t(run.is_of_replay ? "whatif.this_replay" : "whatif.recorded");
  const title = isCost ? "whatif.costs" : run.is_grouped ? "whatif.grouped" : "timeline.title";
  const description = isCost
    ? t("whatif.chart_costs", { before: money(run.figures.cost), after: money(stop.figures.cost) })
    : t("whatif.chart", { before: count(run.figures.peak), after: count(stop.figures.peak) });
  return (
    <div class="whatif-chart" data-plot={plot} ref={ref}>
      <p class="line small">
        <b>{t(title)}</b>
        <span class="end muted">
          <i class="whatif-key" /> {recorded}
          <i class="whatif-key" data-simulated /> {t("whatif.simulated")}
        </span>
      </p>
      <svg width="100%" height={HEIGHT} role="img" aria-label={description}>
        <pattern
          id="whatif-hatch"
          width="6"
          height="6"
          patternUnits="userSpaceOnUse"
          patternTransform="rotate(45)"
        >
          <path class="whatif-hatch" d="M3 0V6" />
        </pattern>
        {ticks(0, top, 3).map((value) => (
          <g key={value}>
            <path class="grid" d={`M${left} ${y(value)}H${right}`} />
            <text x={left - 7} y={y(value) + 4} text-anchor="end">
              {(isCost ? money : short)(value)}
            </text>
          </g>
        ))}
        {ticks(first, last, width / 90)
          .filter(Number.isInteger)
          .map((number) => (
            <text
              key={number}
              x={x(number)}
              y={BASE + 15}
              text-anchor={x(number) > right - 14 ? "end" : "middle"}
            >
              {count(number)}
            </text>
          ))}
        <path class="whatif-real-area" d={area(curveOf(run))} />
        <path class="whatif-real" d={line(curveOf(run))} />
        <path fill="url(#whatif-hatch)" d={area(curveOf(stop))} />
        <path class="whatif-replay" d={line(curveOf(stop))} />
        {window !== null && <path class="window" d={`M${left} ${y(window)}H${right}`} />}
        {!isCost && (
          <text x={LEFT + 2} y={(window === null ? TOP : y(window)) - 5}>
            {window === null
              ? t("whatif.no_window")
              : t("whatif.window", { tokens: short(window) })}
          </text>
        )}
        {isBroken && <path class="break" d={`M${LEFT - 18} ${TOP + 8}l10 -4m-10 8l10 -4`} />}
        {stop.outgrown_near !== null && (
          <path
            class="whatif-outgrown"
            d={`M${x(stop.outgrown_near)} ${BASE}V${TOP}m-4 -8l8 8m0 -8l-8 8`}
          />
        )}
      </svg>
    </div>
  );
}
