import { groups, max, min, ticks } from "d3-array";
import { explained } from "../shared/floating";
import { useWidth } from "../shared/hooks";
import type { Estimate } from "./estimates";
import type { Group, Spotlight } from "./frame";
import { LEFT, TOP } from "./geometry";
import { type Mark, scoreText } from "./marks";

const [BASE, HEIGHT, MARGIN] = [178, 200, 10];

interface Props {
  title: string;
  note: string;
  marks: Mark[];
  /** Single runs, drawn faintly. */
  dots?: { group: Group; x: number; y: number }[];
  frontier?: [number, number][];
  /** Scores are from 0 to 1. */
  isShare: boolean;
  format(value: number): string;
  spotlight: Spotlight;
  onSpotlight(spotlight: Spotlight): void;
}

const ends = ({ mean, interval }: Estimate) => interval ?? [mean];

/** Mean scores against another figure. A line joins the marks of one group. */
export function ScoreChart({ marks, dots = [], frontier = [], format, ...props }: Props) {
  const [ref, width] = useWidth<HTMLDivElement>();
  const right = max([...marks.flatMap(({ x }) => ends(x)), ...dots.map(({ x }) => x)]) || 1;
  const scores = [...marks.flatMap(({ y }) => ends(y)), ...dots.map(({ y }) => y)];
  const [least = 0, most = 1] = props.isShare ? [] : [min(scores), max(scores)];
  const [bottom, top] = least < most ? [least, most] : [least - 1, most + 1];
  const x = (value: number) => LEFT + (value / right) * (width - LEFT - MARGIN);
  const y = (score: number) => BASE - ((score - bottom) / (top - bottom)) * (BASE - TOP);
  const lit = props.spotlight && "group" in props.spotlight ? props.spotlight.group : null;
  const bars = ({ x: across, y: up }: Mark) =>
    (across.interval ? `M${across.interval.map(x).join(` ${y(up.mean)}H`)}` : "") +
    (up.interval ? `M${x(across.mean)} ${up.interval.map(y).join("V")}` : "");
  const steps = frontier.map(([cost, score], at) =>
    at ? `H${x(cost)}V${y(score)}` : `M${x(cost)} ${y(score)}`,
  );
  const dotsOf = new Map(groups(dots, ({ group }) => group));
  return (
    <figure class="runs-scores">
      <figcaption class="runs-caption">
        <b>{props.title}</b>
        <span class="end muted small">{props.note}</span>
      </figcaption>
      <div ref={ref}>
        <svg width={width} height={HEIGHT} aria-hidden="true">
          {ticks(bottom, top, 4).map((score) => (
            <g key={score}>
              <path class="grid" d={`M${LEFT} ${y(score)}H${width}`} />
              <text x={LEFT - 7} y={y(score) + 4} text-anchor="end">
                {score.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 })}
              </text>
            </g>
          ))}
          {ticks(0, right, width / 110).map((value) => (
            <text key={value} x={x(value)} y={BASE + 19} text-anchor="middle">
              {format(value)}
            </text>
          ))}
          <path class="runs-frontier" d={steps.join("")} />
          {groups(marks, ({ group }) => group).map(([group, own]) => (
            <g
              key={group.id}
              style={{ stroke: group.colour, opacity: lit && lit !== group.id ? 0.2 : 1 }}
            >
              <path
                class="runs-dots"
                d={(dotsOf.get(group) ?? []).map((dot) => `M${x(dot.x)} ${y(dot.y)}h0`).join("")}
              />
              <path class="runs-bars" d={own.map(bars).join("")} />
              <polyline
                points={own.map((each) => `${x(each.x.mean)},${y(each.y.mean)}`).join(" ")}
              />
            </g>
          ))}
        </svg>
        {marks.map((mark, at) => (
          <span
            key={at}
            role="img"
            class="runs-mark"
            aria-label={`${mark.group.label}: ${scoreText(mark.y.mean)}`}
            data-hollow={mark.isWhole ? undefined : ""}
            style={{
              left: `${x(mark.x.mean)}px`,
              top: `${y(mark.y.mean)}px`,
              "--colour": mark.group.colour,
            }}
            {...explained(...mark.lines)}
            onPointerEnter={() => props.onSpotlight({ group: mark.group.id })}
            onPointerLeave={() => props.onSpotlight(null)}
          />
        ))}
      </div>
    </figure>
  );
}
