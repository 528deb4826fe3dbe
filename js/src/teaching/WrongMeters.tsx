import { useRef } from "preact/hooks";
import { along, DASH } from "../shared/format";
import { Notices } from "../shared/gaps";
import { useWords } from "../shared/locale";
import type { Lineup, Lineups, WrongReading } from "./frames";
import { Transport, usePlace } from "./Transport";

type Shown = { tokens?: number | null; fraction?: number | null };

/** How far along its track a figure goes. With no window, the largest figure fills the track. */
function reach({ tokens, fraction }: Shown, now: Lineup): number {
  const largest = Math.max(now.tokens ?? 1, ...now.readings.map((each) => each.tokens ?? 0));
  return fraction ?? (tokens ?? 0) / (largest || 1);
}

function Truth({ now }: { now: Lineup }) {
  const { t, count, short, percent } = useWords();
  const known = now.tokens === null ? t("state.unknown") : count(now.tokens);
  const share = { share: percent(now.fraction), capacity: short(now.capacity) };
  const notes = [
    now.fraction !== null && t("teaching.of_window", share),
    now.tokens !== null && now.state !== "measured" && t(`state.${now.state}`),
  ].filter(Boolean);
  const spoken = now.is_bound ? t("gauge.at_most", { tokens: known }) : known;
  return (
    <div class="row truth">
      <div class="about">
        <b>{t("wrong.true")}</b>
        <p class="muted small">{t("wrong.rule")}</p>
      </div>
      <div class={`track ${now.tokens === null ? "unknown" : ""}`}>
        <meter
          aria-label={t("wrong.true")}
          aria-valuemax={Math.max(now.capacity ?? 0, now.tokens ?? 1)}
          aria-valuenow={now.tokens ?? undefined}
          aria-valuetext={[spoken, ...notes].join(t("text.comma"))}
          value={now.fraction ?? undefined}
        />
        <div class="fill" style={{ width: along(reach(now, now)) }} />
      </div>
      <div class="shows">
        <b class="large">{now.is_bound ? `≤ ${known}` : known}</b>
        <span class="muted small">{notes.join(" · ")}</span>
      </div>
    </div>
  );
}

interface RowProps {
  name: string;
  reading: WrongReading;
  now: Lineup;
  /** The stop at which this meter is furthest out, if it ever is. */
  worst: Lineup | undefined;
  never: string;
  onJump(): void;
}

function WrongMeter({ name, reading, now, worst, never, onJump }: RowProps) {
  const { t, count, percent } = useWords();
  const { verdict, tokens, fraction, error } = reading;
  const length = reach(reading, now);
  const Mark = verdict === "wrong" ? "s" : "span";
  const figure = tokens === undefined ? DASH : count(tokens);
  return (
    <li class={`row ${verdict}`} data-meter={name}>
      <div class="about">
        <b>{t(`wrong.${name}`)}</b> <span class="badge">{t(`wrong.badge.${verdict}`)}</span>
        <p class="muted small">
          {t(...reading.cause)} {!worst && never}
          {worst && verdict !== "wrong" && (
            <button type="button" class="jump" onClick={onJump}>
              {t("wrong.jump", { stop: t(...worst.title) })}
            </button>
          )}
        </p>
      </div>
      <div class={`track ${length > 1 ? "over" : ""}`}>
        {verdict === "wrong" && <div class="missed" style={{ width: along(reach(now, now)) }} />}
        {length > 0 && <div class="fill" style={{ width: along(length) }} />}
        {now.tokens !== null && <div class="mark" style={{ left: along(reach(now, now)) }} />}
      </div>
      <div class="shows">
        <span>
          <Mark>{figure}</Mark> {fraction !== undefined && <Mark>{percent(fraction)}</Mark>}
        </span>
        {error && <b class="small">{t(...error)}</b>}
      </div>
    </li>
  );
}

export function WrongMeters({ lineups }: { lineups: Lineups }) {
  const { t } = useWords();
  const { stops, mistakes, worst, earlier } = lineups;
  const place = usePlace(stops.length);
  const card = useRef<HTMLDivElement>(null);
  const now = stops[place.at];
  const jump = (stop: number) => {
    place.go(stop);
    // The button that had the focus is about to go.
    card.current?.querySelector("input")?.focus({ preventScroll: true });
  };
  return (
    <div class="card lesson" ref={card}>
      <div class="heading">
        <b>{t("wrong.title")}</b>
      </div>
      <Notices lines={lineups.advice} />
      {now ? (
        <>
          <Transport place={place} title={t(...now.title)} />
          <Truth now={now} />
          <ul class="meters" aria-label={t("wrong.list")}>
            {now.readings.map((reading, index) => (
              <WrongMeter
                key={mistakes[index]}
                name={mistakes[index] ?? ""}
                reading={reading}
                now={now}
                worst={stops[worst[index] ?? -1]}
                never={t(earlier ? "wrong.never_lately" : "wrong.never")}
                onJump={() => jump(worst[index] ?? place.at)}
              />
            ))}
          </ul>
          <p class="key line muted note">
            <span>
              <span class="mark" /> {t("wrong.mark")}
            </span>
            {earlier > 0 && <span>{t("wrong.earlier", { n: earlier })}</span>}
          </p>
        </>
      ) : (
        <p class="empty muted">{t("teaching.empty")}</p>
      )}
    </div>
  );
}
