import { explained } from "../shared/floating";
import { Notices } from "../shared/gaps";
import { useWords } from "../shared/locale";
import { Swatch } from "../shared/Swatch";
import type { Details, Frame, FrameMoment, TimelineRow } from "./frame";
import { useShade } from "./layers";
import { dropSentence, withTool } from "./phrases";

/** What the reading means, in sentences: the culprit, the time left, a drop, and advice. */
export function Findings({ frame, moment }: { frame: Frame; moment: FrameMoment }) {
  const words = useWords();
  const { t } = words;
  const { row, details, isPast } = moment;
  const compaction = isPast ? null : frame.compaction;
  const hasTraffic = frame.count > 0 || row.billed_requests > 0 || !row.setup.is_complete;
  const isEmpty = !hasTraffic && !row.drop && !compaction;
  return (
    <>
      <div class="line findings">
        {isEmpty && <p class="muted">{t("gauge.empty")}</p>}
        {compaction && <p class="event">{t(`compaction.${compaction}`)}</p>}
        {row.drop && !compaction ? (
          <p
            class="event"
            {...explained(
              t(`about_drop.${row.drop.cause}`),
              row.drop.after !== undefined && t("drop.after", { tokens: row.drop.after }),
            )}
          >
            {dropSentence(words, row.drop)}
          </p>
        ) : (
          row.culprit && <Culprit culprit={row.culprit} isStated={details?.is_stated ?? false} />
        )}
        {details?.forecast && <Forecast forecast={details.forecast} />}
      </div>
      <Advice frame={frame} />
    </>
  );
}

export function Advice({ frame: { advice, faults } }: { frame: Frame }) {
  const { t } = useWords();
  const lines = faults ? [...advice, t("hint.faults", { n: faults })] : advice;
  return <Notices lines={lines} />;
}

interface CulpritProps {
  culprit: NonNullable<TimelineRow["culprit"]>;
  isStated: boolean;
}

function Culprit({ culprit: [kind, tool, fraction], isStated }: CulpritProps) {
  const words = useWords();
  const shade = useShade();
  const share = words.percent(Math.round(fraction * 100) / 100);
  return (
    <p {...explained(words.t(isStated ? "parts.stated" : "parts.estimate"))}>
      <Swatch part={shade(kind, tool)} />
      {tool === null
        ? words.t(`culprit.${kind}`, { share })
        : withTool(words, "culprit.tool", tool, { share })}
    </p>
  );
}

function Forecast({ forecast }: { forecast: NonNullable<Details["forecast"]> }) {
  const { t, count, percent } = useWords();
  const [low, high, until, growth, confidence] = forecast;
  const range = low === high ? count(high) : `${count(low)}–${count(high)}`;
  return (
    <p
      class="forecast"
      {...explained(
        high > 0
          ? t("about.forecast", { growth, confidence: percent(confidence) })
          : t(`reached.${until}`),
      )}
    >
      {high === 0 ? t(`reached.${until}`) : t(`left.${until}`, { range, n: high })}
    </p>
  );
}
