import { useEffect, useState } from "preact/hooks";
import { useWords } from "../shared/locale";

export interface Place {
  at: number;
  last: number;
  isPlaying: boolean;
  /** Go to a stop, and pause. */
  go(stop: number): void;
  toggle(): void;
}

/** Long enough to read a stop of a short run, and short enough to sit through a long one. */
const millisecondsPerStop = (count: number) => Math.min(Math.max(10_000 / count, 120), 1200);

const AT_END = { chosen: Infinity, wantsPlay: false };

/**
 * Which of `count` stops is on view. At the last one it follows the run as that grows.
 * A place belongs to one `run`, so another is shown at its end.
 */
export function usePlace(count: number, run = 0): Place {
  const [held, setHeld] = useState({ ...AT_END, run });
  const { chosen, wantsPlay } = held.run === run ? held : AT_END;
  const last = count - 1;
  const at = Math.min(chosen, last);
  const isPlaying = wantsPlay && at < last;
  const move = (stop: number, plays: boolean) => {
    setHeld(
      stop >= last ? { ...AT_END, run } : { chosen: Math.max(stop, 0), wantsPlay: plays, run },
    );
  };
  useEffect(() => {
    if (!isPlaying) return;
    const timer = setTimeout(() => move(at + 1, true), millisecondsPerStop(count));
    return () => clearTimeout(timer);
  }, [isPlaying, at, count]);
  return {
    at,
    last,
    isPlaying,
    go: (stop) => move(stop, false),
    toggle: () => move(at < last ? at : 0, !isPlaying),
  };
}

const ICONS = {
  back: "M3 3h2v10H3zM13 3v10L6 8z",
  forward: "M11 3h2v10h-2zM3 3v10l7-5z",
  play: "M4 2.5v11L13.5 8z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
};

const Icon = ({ name }: { name: keyof typeof ICONS }) => (
  <svg viewBox="0 0 16 16" width="14" height="14" aria-hidden="true">
    <path d={ICONS[name]} fill="currentColor" />
  </svg>
);

export function Transport({ place, title }: { place: Place; title: string }) {
  const { t } = useWords();
  const { at, last, isPlaying, go, toggle } = place;
  const action = isPlaying ? "pause" : "play";
  // A disabled button would lose the focus just as a key reaches the end of the run.
  const step = (name: "back" | "forward", to: number) => (
    <button
      type="button"
      class="outlined"
      aria-label={t(`transport.${name}`)}
      aria-disabled={to < 0 || to > last}
      onClick={() => go(to)}
    >
      <Icon name={name} />
    </button>
  );
  return (
    <fieldset class="transport" aria-label={t("transport.label")}>
      {step("back", at - 1)}
      <button type="button" class="play" aria-disabled={last === 0} onClick={toggle}>
        <Icon name={action} />
        {t(`transport.${action}`)}
      </button>
      {step("forward", at + 1)}
      <input
        type="range"
        min={0}
        max={last}
        value={at}
        style={{ "--done": `${last ? (at / last) * 100 : 100}%` }}
        aria-label={t("transport.scrub")}
        aria-valuetext={title}
        onInput={(event) => go(event.currentTarget.valueAsNumber)}
      />
      <b class="stop clip">{title}</b>
    </fieldset>
  );
}
