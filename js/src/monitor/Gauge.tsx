import { explained } from "../shared/floating";
import { DASH } from "../shared/format";
import { useNow } from "../shared/hooks";
import { useWords } from "../shared/locale";
import { Swatch } from "../shared/Swatch";
import { Bar } from "./Bar";
import { type Frame, type FrameMoment, SEGMENTS, type TimelineRow } from "./frame";
import { bounded } from "./phrases";
import { fieldsOf } from "./wire";

interface Props {
  frame: Frame;
  moment: FrameMoment;
}

/** How full the window is: the first line, the bar, and the bar's legend. */
export function Gauge({ frame, moment }: Props) {
  const { t } = useWords();
  const { row } = moment;
  const { model } = row.setup;
  return (
    <>
      <div class="line headline">
        <span class="title">{t("gauge.context")}</span>
        <Reading row={row} thresholds={frame.thresholds} />
        <span class="line standing">
          <Status moment={moment} />
          {frame.name && (
            <span class="clip run-name" title={frame.name}>
              {frame.name}
            </span>
          )}
          {model && (
            <span class="muted clip model" {...explained(t("about.model", { model }))}>
              {model}
            </span>
          )}
        </span>
      </div>
      <MainBar frame={frame} row={row} />
      <Legend row={row} />
    </>
  );
}

export function MainBar({ frame, row }: { frame: Frame; row: TimelineRow }) {
  const { capacity, is_bound, state, threshold } = row.setup;
  return (
    <Bar
      label={useWords().t("gauge.context")}
      tokens={row.tokens}
      fraction={row.fraction}
      capacity={capacity}
      isBound={is_bound}
      state={state}
      segments={row.size === null ? null : row.segments}
      warnings={frame.thresholds}
      threshold={threshold}
    />
  );
}

export function Reading({ row, thresholds }: { row: TimelineRow; thresholds: number[] }) {
  const { t, count, percent } = useWords();
  const { tokens, fraction, setup } = row;
  const { capacity, is_bound, source, format } = setup;
  const aboutTokens = explained(
    t(tokens === null ? "about.unknown" : "about.context"),
    setup.is_simulated
      ? t("about.simulated")
      : source && t(`source.${source}`, { format: format ?? "" }),
  );
  const aboutCapacity = explained(
    t(`capacity.${setup.capacity_source ?? "unknown"}`),
    setup.is_guess && t("capacity.guess"),
  );
  const warnings = thresholds.map(percent).join(t("text.comma"));
  const aboutFraction = explained(
    t("about.fraction"),
    warnings && t("about.warnings", { warnings }),
  );
  const isBlank = tokens === null && capacity === null && setup.model === null;
  const hasFraction = fraction !== null;
  return (
    <span class="line reading" data-state={setup.state}>
      <b
        class="hero"
        data-unknown={tokens === null || undefined}
        {...(hasFraction ? aboutFraction : aboutTokens)}
      >
        {tokens === null
          ? DASH
          : bounded(hasFraction ? percent(fraction) : count(tokens), is_bound)}
      </b>
      <span class="counts">
        {hasFraction && <b {...aboutTokens}>{bounded(count(tokens), is_bound)}</b>}
        <span class="muted" hidden={isBlank} {...aboutCapacity}>
          {capacity === null
            ? t("gauge.no_window")
            : ` / ${setup.is_guess ? "~" : ""}${count(capacity)}`}
        </span>
      </span>
    </span>
  );
}

export function Status({ moment: { row, isPast } }: { moment: FrameMoment }) {
  const { t } = useWords();
  const { state, status, is_simulated } = row.setup;
  const about = explained(t(`about.${state}`), state === "stale" && status && t(`ended.${status}`));
  const hasAge = !is_simulated && state !== "updating" && row.tokens !== null && row.at !== null;
  return (
    <span class="status" data-state={state} {...about}>
      <i class="dot" />
      {t(`state.${state}`)}
      {isPast ? (
        <b class="past">{t("gauge.as_of", { number: row.number })}</b>
      ) : (
        hasAge && <Age at={row.at ?? 0} />
      )}
    </span>
  );
}

function Age({ at }: { at: number }) {
  const { t, ago } = useWords();
  const seconds = useNow() - at;
  return <span class="muted age"> {seconds < 2 ? t("gauge.just_now") : ago(seconds)}</span>;
}

function Legend({ row }: { row: TimelineRow }) {
  const { t, count, short } = useWords();
  const { threshold, format } = row.setup;
  const origin = (index: number) => {
    const field = !row.setup.is_simulated && fieldsOf(format)[index];
    return field ? t("about.field", { field }) : null;
  };
  return (
    <ul class="line small muted legend">
      {row.size !== null &&
        SEGMENTS.map(
          (segment, index) =>
            row.segments[index] !== null && (
              <li key={segment} {...explained(t(`about.${segment}`), origin(index))}>
                <Swatch part={segment} />
                {t(`part.${segment}`)} <span class="ink">{count(row.segments[index] ?? null)}</span>
              </li>
            ),
        )}
      {row.last_known !== null && <li>{t("gauge.last_known", { tokens: row.last_known })}</li>}
      {threshold !== null && (
        <li class="end" {...explained(t("about.threshold", { tokens: threshold }))}>
          <i class="limit-key" />
          {t("gauge.compacts_at", { tokens: short(threshold) })}
        </li>
      )}
    </ul>
  );
}
