import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { floor, Notices } from "../shared/gaps";
import { useWords } from "../shared/locale";
import type { Column, Picture } from "./frames";
import { PARTS, Plot } from "./Plot";
import { Transport, usePlace } from "./Transport";

interface FigureProps {
  kind: "context" | "billed";
  value: string;
  change: number | null;
  children: ComponentChildren;
}

/** A pile of more layers than this is too fine to show their parts. */
const MOST_LAYERS = 8;
const GLYPHS = { context: "M14 0h7v26h-7z", billed: "M0 18h6v8H0zM7 10h6v16H7zM14 0h7v26h-7z" };

function Figure({ kind, value, change, children }: FigureProps) {
  const { t, signed } = useWords();
  return (
    <div class={`figure ${kind}`}>
      <svg viewBox="0 0 21 26" width="27" height="34" aria-hidden="true">
        <path d={GLYPHS.billed} fill="var(--track)" />
        <path d={GLYPHS[kind]} fill="currentColor" />
      </svg>
      <div>
        <p class="line">
          <span>{t(`teaching.${kind}`)}</span>
          <b class="large">{value}</b>
          {change !== null && (
            <span class="change">{change ? signed(change) : t("columns.unchanged")}</span>
          )}
        </p>
        <p class="muted small">{children}</p>
      </div>
    </div>
  );
}

function Figures({ now, isPiled }: { now: Column; isPiled: boolean }) {
  const { t, count, short, percent, money } = useWords();
  const tokens = now.context === null ? t("state.unknown") : count(now.context);
  const share = { share: percent(now.fraction), capacity: short(now.capacity) };
  const isWhole = now.is_complete && !now.is_partly_priced;
  const cost = floor({ t }, money(now.cost, isWhole), isWhole);
  const joined = (...pieces: (string | false)[]) => pieces.filter(Boolean).join(" · ");
  return (
    <div class="figures">
      <Figure kind="context" value={now.is_bound ? `≤ ${tokens}` : tokens} change={now.moved}>
        {joined(t("columns.height"), now.fraction !== null && t("teaching.of_window", share))}
      </Figure>
      <Figure
        kind="billed"
        value={floor({ t }, count(now.billed), now.is_complete)}
        change={now.added}
      >
        {joined(
          t(isPiled ? "columns.pile" : "columns.area"),
          now.ratio !== null && t("columns.ratio", { ratio: now.ratio }),
          now.cost !== null && cost,
        )}
      </Figure>
    </div>
  );
}

function Legend({ columns, isPlain }: { columns: Column[]; isPlain: boolean }) {
  const { t } = useWords();
  const has = (...roles: string[]) => columns.some(({ role }) => roles.includes(role));
  const entries: [isShown: boolean, label: string, look: string, tone?: string][] = [
    ...PARTS.map((name, part): [boolean, string, string] => [
      !isPlain && columns.some(({ parts }) => parts[part]),
      `columns.${name}`,
      `part ${name}`,
    ]),
    [isPlain, "columns.layer", "part new"],
    [!isPlain && columns.some(({ cached }) => cached), "columns.cached", "part reread cached"],
    [has("subagent", "other"), "columns.aside", "part new", "subagent"],
    [has("summary"), "columns.summary", "part new", "summary"],
    [!isPlain && has("compaction", "cleared"), "columns.cut", "cut"],
  ];
  return (
    <ul class="legend line small muted">
      {entries
        .filter(([isShown]) => isShown)
        .map(([, label, look, tone]) => (
          <li key={label} data-tone={tone ?? "main"}>
            <span class={`swatch ${look}`} />
            {t(label)}
          </li>
        ))}
    </ul>
  );
}

function Wire({ now }: { now: Column }) {
  const { t } = useWords();
  if (!now.wire.length) return null;
  return (
    <>
      <ul class="wire" aria-label={t("event.heading")}>
        {now.wire.map(({ name, counts, effect }) => (
          <li key={effect}>
            <code>
              <b>{name}</b>
              {Object.entries(counts).map(([field, tokens]) => (
                <span key={field} class={tokens ? "" : "muted"}>
                  {` ${field}: `}
                  <b>{tokens}</b>
                </span>
              ))}
            </code>
            <span class="muted small">{t(`event.${effect}`)}</span>
          </li>
        ))}
      </ul>
      <p class="muted note">{t("event.rebuilt")}</p>
    </>
  );
}

interface Props {
  picture: Picture;
  hasWire: boolean;
  run?: number;
}

export function Columns({ picture, hasWire, run }: Props) {
  const { t } = useWords();
  const place = usePlace(picture.columns.length, run);
  const [isPiled, setPiled] = useState(false);
  const now = picture.columns[place.at];
  const isPlain = isPiled && picture.columns.length > MOST_LAYERS;
  const mostEvents = Math.max(...picture.columns.map(({ wire }) => wire.length));
  const choice = (label: string, piles: boolean) => (
    <button type="button" aria-pressed={isPiled === piles} onClick={() => setPiled(piles)}>
      {t(label)}
    </button>
  );
  return (
    <div class="card lesson">
      <div class="heading">
        <b>{t("columns.title")}</b>
        {now && (
          <fieldset class="choices" aria-label={t("columns.layout")}>
            {choice("columns.side", false)}
            {choice("columns.piled", true)}
          </fieldset>
        )}
      </div>
      <Notices lines={picture.advice} />
      {now ? (
        <>
          <Figures now={now} isPiled={isPiled} />
          <Plot picture={picture} now={now} place={place} isPiled={isPiled} isPlain={isPlain} />
          <Legend columns={picture.columns} isPlain={isPlain} />
          <Transport place={place} title={t(...now.title)} />
          <div class="story" style={{ "--events": hasWire ? mostEvents : 0 }}>
            <p aria-live={place.isPlaying ? "off" : "polite"}>{t(...now.story)}</p>
            {hasWire && <Wire now={now} />}
            {now.hidden && <p class="muted note">{t(...now.hidden)}</p>}
          </div>
        </>
      ) : (
        <p class="empty muted">{t("teaching.empty")}</p>
      )}
    </div>
  );
}
