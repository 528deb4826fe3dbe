import { useMemo } from "preact/hooks";
import { useWords, type Words } from "../shared/locale";
import { frontier, scaleOfScores } from "./estimates";
import type { Group, Run, Spotlight } from "./frame";
import { billMarks, doubts, peakMarks } from "./marks";
import type { Unit } from "./medians";
import { ScoreChart } from "./ScoreChart";

interface Props {
  /** All of them, so that a filter does not change what the scores are taken to be. */
  runs: Run[];
  groups: Group[];
  hidden: Set<string>;
  spotlight: Spotlight;
  onSpotlight(spotlight: Spotlight): void;
}

const dollars = (amount: number) =>
  `$${amount.toLocaleString("en", { maximumSignificantDigits: 3 })}`;

/** Score against cost and against peak context, if any run on view has a score. */
export function Scores({ runs, groups, hidden, ...pointing }: Props) {
  const words = useWords();
  const { t, short } = words;
  const charts = useMemo(() => {
    const shown = groups.filter(({ id }) => !hidden.has(id));
    return chartsOf(runs, shown, words);
  }, [runs, groups, hidden, words]);
  if (!charts) return null;
  const { unit, bills, best, peaks, dots, isShare, notes } = charts;
  return (
    <div class="runs-results">
      <ScoreChart
        title={t(`results.against_${unit}`)}
        note={best.length > 1 ? t("results.dashed") : ""}
        marks={bills}
        frontier={best}
        format={unit === "cost" ? dollars : short}
        isShare={isShare}
        {...pointing}
      />
      <ScoreChart
        title={t("results.against_peak")}
        note={t("results.dots")}
        marks={peaks}
        dots={dots}
        format={short}
        isShare={isShare}
        {...pointing}
      />
      <p class="muted small">{notes.join(" ")}</p>
    </div>
  );
}

function chartsOf(all: Run[], shown: Group[], words: Words) {
  const { t } = words;
  const groups = shown.filter((group) => !group.isSimulated);
  const runs = groups.flatMap((group) => group.runs);
  if (runs.every((run) => run.score === null)) return null;
  const scale = scaleOfScores(all.flatMap((run) => run.score ?? []));
  const unit: Unit = runs.some((run) => run.figures.cost !== null) ? "cost" : "billed";
  const bills = groups.flatMap((group) => billMarks(group, unit, scale, words));
  const peaks = groups.flatMap((group) => peakMarks(group, scale, words));
  const dots = groups.flatMap((group) =>
    group.runs.flatMap(({ score: y, figures: { peak_context: x } }) =>
      x === null || y === null ? [] : [{ group, x, y }],
    ),
  );
  const replays = shown.flatMap((group) => (group.isSimulated ? group.runs : [])).length;
  const untold = runs.filter((run) => run.task === null).length;
  const notes = [
    t("results.intervals"),
    ...doubts(runs, ["score", unit, "peak_context"], words),
    [...bills, ...peaks].some((mark) => !mark.isWhole) && t("results.hollow"),
    untold > 0 && t("results.no_task", { count: untold, n: runs.length }),
    replays > 0 && t("results.replays", { n: replays }),
  ].filter(Boolean);
  const best = frontier(bills.filter((mark) => mark.isWhole).map(({ x, y }) => [x.mean, y.mean]));
  return { unit, bills, best, peaks, dots, notes, isShare: scale.most === 1 };
}
