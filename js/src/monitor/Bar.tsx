import { along } from "../shared/format";
import { useWords, type Words } from "../shared/locale";
import { colourOf } from "../shared/Swatch";
import { type Figure, SEGMENTS, type Segments } from "./frame";

interface Reading {
  tokens: Figure;
  capacity: Figure;
  fraction: Figure;
  isBound: boolean;
  state: string;
}

interface Props extends Reading {
  label: string;
  segments?: Segments | null;
  /** Fractions of the window at which the monitor warns. */
  warnings?: number[];
  /** The size at which the harness compacts. */
  threshold?: Figure;
}

function inWords({ t, percent }: Words, { tokens, capacity, fraction, isBound, state }: Reading) {
  if (tokens === null) return t("meter.unknown", { state: t(`state.${state}`) });
  const values = {
    tokens: isBound ? t("gauge.at_most", { tokens }) : tokens,
    capacity: capacity ?? "",
    percent: percent(fraction),
    state: t(`state.${state}`),
  };
  return t(capacity === null ? "meter.no_window" : "meter.reading", values);
}

/** How full one window is. With no reading or no window there is nothing to fill. */
export function Bar({ label, segments, warnings = [], threshold, ...reading }: Props) {
  const { tokens, capacity, fraction, isBound, state } = reading;
  const described = {
    "aria-label": label,
    "aria-valuemin": 0,
    "aria-valuemax": Math.max(capacity ?? 0, tokens ?? 0) || undefined,
    "aria-valuetext": inWords(useWords(), reading),
  };
  return (
    <div
      class="bar"
      data-state={state}
      data-empty={fraction === null || undefined}
      data-bound={isBound || undefined}
    >
      {/* ARIA's meter must have a value, so with no reading a native one speaks in its place. */}
      {tokens === null && <meter {...described} />}
      {/* biome-ignore lint/a11y/useSemanticElements: a native meter cannot hold segments */}
      <div
        class="track"
        role="meter"
        aria-valuenow={tokens ?? undefined}
        aria-hidden={tokens === null || undefined}
        {...described}
      >
        <div class="fill" style={{ width: along(fraction ?? 0) }} hidden={!fraction}>
          {segments?.map((count, index) => (
            <i
              key={index}
              hidden={!count}
              style={{ flexGrow: count ?? 0, background: colourOf(SEGMENTS[index] ?? "") }}
            />
          ))}
        </div>
        {fraction !== null &&
          warnings.map((each) => <i key={each} class="notch" style={{ left: along(each) }} />)}
      </div>
      {threshold && capacity ? (
        <i class="limit" style={{ left: along(threshold / capacity) }} />
      ) : null}
    </div>
  );
}
