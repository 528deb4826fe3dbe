import { max } from "d3-array";
import { useState } from "preact/hooks";
import { along } from "../shared/format";
import { briefFloor, Notices } from "../shared/gaps";
import { useLatestAnswer } from "../shared/hooks";
import { useWords } from "../shared/locale";
import type { Ask } from "../shared/widget";
import type { Frame } from "./frame";
import { ReplayChart } from "./ReplayChart";
import { BeforeAfter, CodeLine, Stamp, Trend } from "./ReplayParts";
import { GROUPS, type Option, type Stop, settingOf, trendOf, type WhatIf } from "./replays";

/** Replays are slow to make, so they are asked for on unfolding, and again only at the user's word. */
export function WhatIfPanel({ frame, ask }: { frame: Frame; ask: Ask | null }) {
  const { t, locale } = useWords();
  const [round, setRound] = useState(0);
  const question = frame.what_if === undefined ? { type: "what_if", locale, round } : null;
  const [answer, isCurrent] = useLatestAnswer<WhatIf>(ask, question);
  const [kind, setKind] = useState<string>();
  const [settings, setSettings] = useState<Record<string, Stop["setting"]>>({});
  const run = frame.what_if ?? answer;
  if (!run) {
    const cause = !ask ? "whatif.absent" : isCurrent ? "whatif.failed" : "whatif.waiting";
    return <p class="muted">{t(frame.what_if === null ? "whatif.too_long" : cause)}</p>;
  }
  const stopOf = ({ kind, stops, start }: Option) =>
    (stops.find(({ setting }) => setting === settings[kind]) ?? stops[start]) as Stop;
  const option = run.options.find((each) => each.kind === kind) ?? run.options[0];
  const isLean = run.doubts.length === 0 && run.options.every(({ group }) => group === "policy");
  const isBehind =
    (frame.now.row.number ?? 0) > run.as_of ||
    (frame.now.details?.billed.total ?? 0) > (run.figures.billed ?? 0);
  return (
    <div class="whatif">
      <div class="whatif-head small">
        <Stamp />
        <span>{t("whatif.assumes")}</span>
        <span class="end muted">
          {t(isBehind ? "whatif.behind" : "whatif.as_of", { number: run.as_of })}{" "}
          {isBehind && ask && (
            <button type="button" class="outlined" onClick={() => setRound(round + 1)}>
              {t(isCurrent ? "whatif.update" : "whatif.updating")}
            </button>
          )}
        </span>
      </div>
      <Notices lines={run.doubts} />
      {isLean && <p class="whatif-lean">{t("whatif.lean")}</p>}
      {option && (
        <div class="whatif-body">
          <Options run={run} chosen={option} stopOf={stopOf} onChoose={setKind} />
          <div class="whatif-stage">
            <Verdict stop={stopOf(option)} />
            {option.stops.length > 1 && (
              <Slider
                run={run}
                option={option}
                stop={stopOf(option)}
                onMove={({ setting }) => setSettings({ ...settings, [option.kind]: setting })}
              />
            )}
            <ReplayChart run={run} option={option} stop={stopOf(option)} />
            <SideBySide run={run} stop={stopOf(option)} />
            <CodeLine code={stopOf(option).code} />
          </div>
        </div>
      )}
    </div>
  );
}

function Options(props: {
  run: WhatIf;
  chosen: Option;
  stopOf(option: Option): Stop;
  onChoose(kind: string): void;
}) {
  const { run, chosen, stopOf, onChoose } = props;
  const words = useWords();
  const { t } = words;
  const row = (option: Option) => {
    const stop = stopOf(option);
    const { figures, changes, outgrown_at } = stop;
    return (
      <label key={option.kind} class="whatif-option">
        <input
          type="radio"
          name="whatif"
          checked={option === chosen}
          onChange={() => onChoose(option.kind)}
        />
        <span>{t(`change.${option.kind}`)}</span>
        <Trend change={changes.cost ?? changes.billed} />
        <span class="small">
          <BeforeAfter before={run.figures} after={figures} isComplete={run.is_complete} />
          {stop.setting !== null && <span class="muted">{settingOf(words, option, stop)}</span>}
          {outgrown_at !== null && <span class="caveat">{t("whatif.no_fit")}</span>}
        </span>
      </label>
    );
  };
  return (
    <div class="whatif-options" role="radiogroup" aria-label={t("panel.what_if")}>
      {GROUPS.map((group) => {
        const options = run.options.filter((each) => each.group === group);
        return (
          options.length > 0 && (
            <fieldset key={group}>
              <legend class="small muted">{t(`whatif.${group}`)}</legend>
              {options.map(row)}
            </fieldset>
          )
        );
      })}
    </div>
  );
}

function Verdict({ stop }: { stop: Stop }) {
  const { t, money } = useWords();
  const { saving, margin, outgrown_at, changes } = stop;
  const trend = trendOf(changes.cost);
  const remark =
    trend === "less" && margin !== null
      ? t(margin ? "whatif.margin" : "whatif.no_margin", { n: margin })
      : trend === "more" && trendOf(changes.billed) === "less" && t("whatif.fewer_but_dearer");
  return (
    <div>
      <div class="line" aria-live="polite">
        <b class="whatif-verdict" data-trend={trend}>
          {saving === null
            ? t("whatif.cost_unknown")
            : t(`whatif.${trend}`, { money: money(Math.abs(saving)) })}
        </b>
      </div>
      <p class="whatif-sentence">{stop.sentence}</p>
      <p class="whatif-remark small muted">
        {outgrown_at !== null && (
          <b data-trend="more">✕ {t("whatif.outgrown", { number: outgrown_at })} </b>
        )}
        {remark}
      </p>
    </div>
  );
}

/** Over each stop stands its bill, so that the best threshold shows before any dragging. */
function Slider(props: { run: WhatIf; option: Option; stop: Stop; onMove(stop: Stop): void }) {
  const { run, option, stop, onMove } = props;
  const words = useWords();
  const { t } = words;
  const { stops } = option;
  const unit = stop.figures.cost === null ? "billed" : "cost";
  const top = max([run, ...stops], ({ figures }) => figures[unit]) || 1;
  const height = ({ figures }: Stop | WhatIf) => along((figures[unit] ?? 0) / top);
  const [name, setting] = [t(`whatif.slider_${option.kind}`), settingOf(words, option, stop)];
  const isSuggested = option.group !== "policy" && stop === stops[option.start];
  return (
    <div class="whatif-slider" style={{ "--stops": stops.length }}>
      <p class="small">
        {name} <b>{setting}</b>
        {isSuggested && <span class="badge">{t("whatif.suggested")}</span>}
      </p>
      <div class="whatif-track">
        <div class="whatif-bars" aria-hidden="true">
          {stops.map((each) => (
            <i
              key={each.setting}
              style={{ height: height(each) }}
              data-trend={trendOf(each.changes[unit])}
              data-chosen={each === stop || undefined}
            />
          ))}
          <span style={{ bottom: height(run) }} />
        </div>
        <input
          type="range"
          min={0}
          max={stops.length - 1}
          value={stops.indexOf(stop)}
          aria-label={name}
          aria-valuetext={setting}
          onInput={({ currentTarget }) => onMove(stops[currentTarget.valueAsNumber] ?? stop)}
        />
      </div>
      <p class="small muted">{t(`whatif.bars_${unit}`)}</p>
    </div>
  );
}

function SideBySide({ run, stop }: { run: WhatIf; stop: Stop }) {
  const { t, short, money } = useWords();
  const isWhole = run.is_complete;
  const spell = (name: keyof Stop["figures"], { figures }: Stop | WhatIf) =>
    name === "peak"
      ? short(figures.peak)
      : briefFloor((name === "cost" ? money : short)(figures[name], isWhole), isWhole);
  return (
    <dl class="whatif-figures">
      {(["peak", "billed", "cost"] as const).map((name) => (
        <div key={name}>
          <dt class="small muted">{t(`whatif.${name}`)}</dt>
          <dd>
            <span class="muted">{spell(name, run)} →</span>{" "}
            <b class="whatif-after">{spell(name, stop)}</b> <Trend change={stop.changes[name]} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
