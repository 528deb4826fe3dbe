import { useWidth } from "../shared/hooks";
import { useWords } from "../shared/locale";
import { Columns } from "./Columns";
import type { Experiment, FigureCurve } from "./frames";

const HEIGHT = 76;
const PADDING = 4;

function Tile({ curve, experiment }: { curve: FigureCurve; experiment: Experiment }) {
  const { t, count, money, short } = useWords();
  const [ref, width] = useWidth<HTMLDivElement>();
  const { name, values, baseline, change } = curve;
  const format = name === "cost" ? money : count;
  const highest = Math.max(...values, ...baseline);
  const hasWindow = name === "context" && highest * 2 > experiment.window;
  const top = Math.max(highest, hasWindow ? experiment.window : 0) || 1;
  const x = (step: number) => (step / experiment.steps) * (width - PADDING);
  const y = (value: number) => HEIGHT - (value / top) * (HEIGHT - PADDING);
  const path = (points: number[]) =>
    `M${points.map((value, step) => `${x(step).toFixed(1)},${y(value).toFixed(1)}`).join("L")}`;
  const end = (points: number[]) => ({ cx: x(points.length - 1), cy: y(points.at(-1) ?? 0) });
  const [label, value] = [t(`teaching.${name}`), format(values.at(-1) ?? null)];
  return (
    <div class={`tile ${name}`}>
      <div>
        <p>{label}</p>
        <p class="line">
          <b class="large">{value}</b>
          {change && <span class="change">{t(...change)}</span>}
        </p>
        {baseline.length > 0 && (
          <p class="muted small">
            <span class="dashes" /> {format(baseline.at(-1) ?? null)}
          </p>
        )}
        {experiment.cut_short && <p class="muted small">{t(...experiment.cut_short)}</p>}
      </div>
      <div ref={ref} class="curve">
        <svg
          width="100%"
          height={HEIGHT + 16}
          role="img"
          aria-label={t("playground.curve", { name: label, value })}
        >
          <path class="under" d={`${path(values)}V${HEIGHT}H0Z`} />
          {hasWindow && (
            <>
              <path class="limit" d={`M0,${y(experiment.window)}H${width}`} />
              <text y={y(experiment.window) + 12}>
                {t("teaching.window", { tokens: short(experiment.window) })}
              </text>
            </>
          )}
          <path class="axis" d={`M0,${HEIGHT}H${width}`} />
          <path class="ours" d={path(values)} />
          <circle class="ours" r={3} {...end(values)} />
          {baseline.length > 0 && (
            <>
              <path class="theirs" d={path(baseline)} />
              <circle class="theirs" r={3} {...end(baseline)} />
            </>
          )}
          <text y={HEIGHT + 14}>0</text>
          <text x={width} y={HEIGHT + 14} text-anchor="end">
            {t("playground.steps", { n: experiment.steps })}
          </text>
        </svg>
      </div>
    </div>
  );
}

export function Playground({ experiment }: { experiment: Experiment }) {
  const { t } = useWords();
  return (
    <>
      <div class="card lesson">
        <p class="verdict" aria-live="polite">
          {t(...experiment.verdict)}
          {experiment.note && <span class="muted small">{t(...experiment.note)}</span>}
        </p>
        <div class="tiles">
          {experiment.curves.map((curve) => (
            <Tile key={curve.name} curve={curve} experiment={experiment} />
          ))}
        </div>
        <p class="key line muted note">
          {experiment.baseline && (
            <span>
              <span class="dashes" /> {t(...experiment.baseline)}
            </span>
          )}
          <span class="end">{t("playground.simulated")}</span>
        </p>
      </div>
      <Columns picture={experiment.picture} hasWire={false} run={experiment.number} />
    </>
  );
}
