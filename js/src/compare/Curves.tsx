import { greatest, ticks } from "d3-array";
import { useMemo, useState } from "preact/hooks";
import { useWidth } from "../shared/hooks";
import { useWords } from "../shared/locale";
import { type Member, type Spotlight, settingsOf } from "./frame";
import {
  BASE,
  HEIGHT,
  LEFT,
  nearest,
  type Point,
  pathOf,
  type Scales,
  scalesFor,
} from "./geometry";
import { ceiling } from "./medians";

interface Props {
  members: Member[];
  spotlight: Spotlight;
  selected: string | null;
  onOpen(name: string): void;
}

/** Every run's context, request by request, on one scale. */
export function Curves({ members, spotlight, selected, onOpen }: Props) {
  const { t, count } = useWords();
  const [ref, width] = useWidth<HTMLDivElement>();
  const [point, setPoint] = useState<Point | null>(null);
  const scales = useMemo(() => scalesFor(members, width), [members, width]);
  const crowd = useMemo(() => <Lines members={members} scales={scales} />, [members, scales]);
  const lit = point ? { run: point.member.run.name } : spotlight;
  const isLit = ({ run, group }: Member) =>
    lit ? ("run" in lit ? run.name === lit.run : group.id === lit.group) : run.name === selected;
  const front = members.filter(isLit);
  const pointAt = (event: MouseEvent) => {
    const box = ref.current?.getBoundingClientRect();
    return box ? nearest(members, scales, event.clientX - box.left, event.clientY - box.top) : null;
  };
  const open = (event: MouseEvent) => {
    const hit = pointAt(event);
    if (hit) onOpen(hit.member.run.name);
  };
  const highest = greatest(members, ({ run }) => run.figures.peak_context ?? 0);
  const summary = t("compare.context_chart", {
    runs: t("compare.runs", { n: members.length }),
    peak: ceiling(count(highest?.run.figures.peak_context ?? null), highest ? [highest.run] : []),
  });
  return (
    <div>
      <p class="runs-caption">
        <b>{t("compare.context")}</b>
      </p>
      <div class="runs-curves" ref={ref} data-pointing={point ? "" : undefined}>
        {/* biome-ignore lint/a11y/useKeyWithClickEvents: the table opens each run by keyboard */}
        <svg
          role="img"
          aria-label={summary}
          width={width}
          height={HEIGHT}
          onPointerMove={(event) => setPoint(pointAt(event))}
          onPointerLeave={() => setPoint(null)}
          onClick={open}
        >
          <Axes scales={scales} width={width} />
          <g class="runs-crowd" data-dimmed={front.length ? "" : undefined}>
            {crowd}
          </g>
          <g class="runs-front">
            <Lines members={front} scales={scales} />
          </g>
          {point && (
            <circle
              cx={scales.x(point.position)}
              cy={scales.y(point.tokens)}
              r={4}
              style={{ fill: point.member.group.colour }}
            />
          )}
        </svg>
        {point && <Reading point={point} scales={scales} width={width} />}
      </div>
    </div>
  );
}

function Lines({ members, scales }: { members: Member[]; scales: Scales }) {
  // The more lines, the fainter each, so that where most of them run stands out.
  const weight = Math.min(1, 3 / Math.sqrt(members.length));
  return (
    <g style={{ strokeOpacity: Math.max(weight, 0.22), "--weight": 1 + weight }}>
      {members.map(({ run, group }) => (
        <path
          key={run.name}
          d={pathOf(run.curve, scales)}
          style={{ stroke: group.colour }}
          stroke-dasharray={
            run.curve.bounds.length > 0 ? "2 4" : run.figures.is_simulated ? "7 5" : undefined
          }
        />
      ))}
    </g>
  );
}

function Axes({
  scales: { x, y, longest, top, window },
  width,
}: {
  scales: Scales;
  width: number;
}) {
  const { t, short, count } = useWords();
  const positions = ticks(1, longest, Math.min(longest - 1, width / 80)).filter(
    (position) => Number.isInteger(position) && x(position) > LEFT + 30,
  );
  return (
    <>
      {ticks(0, top, 4).map((tokens) => (
        <g key={tokens}>
          <path class="grid" d={`M${LEFT} ${y(tokens)}H${width}`} />
          <text x={LEFT - 7} y={y(tokens) + 4} text-anchor="end">
            {short(tokens)}
          </text>
        </g>
      ))}
      {window && (
        <>
          <path class="window" d={`M${LEFT} ${y(window)}H${width}`} />
          <text x={LEFT + 4} y={y(window) - 5}>
            {t("compare.window", { tokens: short(window) })}
          </text>
        </>
      )}
      <text x={0} y={BASE + 17}>
        {t("compare.at_request", { n: 1 })}
      </text>
      {positions.map((position) => (
        <text key={position} x={x(position)} y={BASE + 17} text-anchor="middle">
          {count(position)}
        </text>
      ))}
    </>
  );
}

function Reading({ point, scales, width }: { point: Point; scales: Scales; width: number }) {
  const { t, count } = useWords();
  const { run } = point.member;
  const [left, top] = [scales.x(point.position), scales.y(point.tokens)];
  const side = left > width / 2 ? { right: `${width - left + 12}px` } : { left: `${left + 12}px` };
  return (
    <div
      class="floating runs-reading"
      style={{ ...side, top: `${Math.min(top + 10, BASE - 56)}px` }}
    >
      <p>
        <b class="runs-name">{run.name}</b>
        {run.figures.is_simulated && <span class="caveat">{t("state.simulated")}</span>}
      </p>
      <p class="clip muted">{settingsOf(run)}</p>
      <p>
        <span class="muted">{t("compare.at_request", { n: point.position })}</span>{" "}
        <b>{(run.curve.bounds.includes(point.position) ? "≤ " : "") + count(point.tokens)}</b>
      </p>
    </div>
  );
}
