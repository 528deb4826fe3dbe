import { useContext, useMemo, useState } from "preact/hooks";
import { useAnswer } from "../shared/hooks";
import { useWords } from "../shared/locale";
import { Swatch } from "../shared/Swatch";
import type { Ask } from "../shared/widget";
import { Chart } from "./Chart";
import { type Column, columnsOf, type Frame, type Stretch, type TimelineRow } from "./frame";
import { type Layer, LeadingTools, layersOf } from "./layers";
import { canNarrow, panned, scaled, visible, WHOLE, type Zoom, zoomTo } from "./zoom";

interface Props {
  frame: Frame;
  columns: Column[];
  chosen: TimelineRow | null;
  onChoose(row: TimelineRow | null): void;
  ask: Ask | null;
}

export function Timeline({ frame, columns: all, chosen, onChoose, ask }: Props) {
  const { t } = useWords();
  const { count, conversation } = frame;
  const [{ zoom, coarseUntil }, setView] = useState({ zoom: WHOLE, coarseUntil: 0 });
  const [wantsTime, setWantsTime] = useState(false);
  const [choseParts, setChoseParts] = useState<boolean>();
  const setZoom = (next: Zoom) => {
    const coarse = frame.timeline.buckets.at(-1)?.[1] ?? 0;
    setView({ zoom: next, coarseUntil: Math.min(coarse, next.stop ?? count) });
  };
  const isWhole = zoom.start === 0 && zoom.stop === null;
  const isCoarse = !isWhole && zoom.start < coarseUntil;
  const question = { type: "stretch", conversation, start: zoom.start, stop: coarseUntil };
  const finer = useAnswer<Stretch>(ask, isCoarse ? question : null);

  const columns = useMemo(() => {
    const inView = visible(all, finer ? columnsOf(finer) : [], zoom);
    return withPresentBill(inView.length ? inView : all, frame);
  }, [all, finer, zoom, frame]);
  const hasParts = all.some(({ row }) => row.stack?.slice(0, -1).some(Boolean));
  const wantsParts = choseParts ?? all.some(({ row }) => row.culprit !== null);
  const hasTimes = all.length > 1 && all.some(({ startedAt }) => startedAt !== null);
  const kinds = hasParts && wantsParts ? frame.kinds : null;
  const leading = useContext(LeadingTools);
  const layers = useMemo(() => layersOf(kinds, leading, columns), [kinds, leading, columns]);
  const scale = (factor: number) => {
    const middle = zoom.stop === null ? count : (zoom.start + zoom.stop) / 2;
    setZoom(scaled(zoom, factor, chosen ? chosen.position + 0.5 : middle, count));
  };
  const pan = (direction: number) => {
    const half = Math.ceil(((zoom.stop ?? count) - zoom.start) / 2);
    setZoom(panned(zoom, direction * half, count));
  };
  const now = frame.now.row;
  const tool = (key: string, text: string, isOff: boolean, act: () => void) => (
    <button type="button" aria-label={t(key)} title={t(key)} disabled={isOff} onClick={act}>
      {text}
    </button>
  );
  return (
    <div class="timeline">
      <div class="toolbar small">
        <span class="caption">{t("timeline.title")}</span>
        {chosen && (
          <button type="button" class="back" onClick={() => onChoose(null)}>
            {t("timeline.back")}
          </button>
        )}
        <span class="tools">
          {hasParts && (
            <Switch
              on={wantsParts}
              set={setChoseParts}
              labels={["timeline.parts", "timeline.cache"]}
            />
          )}
          {hasTimes && (
            <Switch
              on={!wantsTime}
              set={(on) => setWantsTime(!on)}
              labels={["timeline.by_request", "timeline.by_time"]}
            />
          )}
          <span class="switch zoom">
            {!isWhole && tool("zoom.earlier", "‹", zoom.start === 0, () => pan(-1))}
            {!isWhole && tool("zoom.later", "›", zoom.stop === null, () => pan(1))}
            {!isWhole && (
              <button type="button" onClick={() => setZoom(WHOLE)}>
                {t("zoom.all")}
              </button>
            )}
            {tool("zoom.out", "−", isWhole, () => scale(2))}
            {tool("zoom.in", "+", !canNarrow(zoom, count), () => scale(0.5))}
          </span>
        </span>
      </div>
      <Chart
        columns={columns}
        layers={layers}
        byTime={hasTimes && wantsTime}
        isWhole={isWhole}
        pending={now.position === count && zoom.stop === null ? now.drop : null}
        chosen={chosen}
        onChoose={onChoose}
        onZoom={(start, stop) => setZoom(zoomTo(start, stop, count))}
        onScale={scale}
        onPan={pan}
      />
      <Key
        columns={columns}
        layers={layers}
        note={isCoarse && !finer && ask ? "wait.kernel" : null}
      />
    </div>
  );
}

/** Other conversations may have added to the bill since the latest request. */
function withPresentBill(columns: Column[], { count, now }: Frame): Column[] {
  const last = columns.at(-1);
  if (last?.stop !== count) return columns;
  return columns.with(-1, { ...last, billed: now.row.billed_tokens });
}

interface SwitchProps {
  on: boolean;
  set(on: boolean): void;
  labels: [on: string, off: string];
}

function Switch({ on, set, labels }: SwitchProps) {
  const { t } = useWords();
  return (
    <span class="switch">
      {[true, false].map((value, index) => (
        <button key={index} type="button" aria-pressed={on === value} onClick={() => set(value)}>
          {t(labels[index] ?? "")}
        </button>
      ))}
    </span>
  );
}

function Key({
  columns,
  layers,
  note,
}: {
  columns: Column[];
  layers: Layer[];
  note: string | null;
}) {
  const { t } = useWords();
  const marks: Record<string, (column: Column) => unknown> = {
    window: ({ row }) => row.setup.capacity,
    threshold: ({ row }) => row.setup.threshold,
    drop: ({ drop }) => drop && drop.cause !== "reply",
    miss: ({ misses }) => misses,
    unmeasured: ({ row }) => row.size === null,
  };
  const hasBuckets = columns.some(({ start, stop }) => stop - start > 1);
  return (
    <ul class="line small muted legend key">
      {layers
        .filter(({ isVisible }) => isVisible)
        .map(({ part, tool, shade }) => (
          <li key={shade} class="clip">
            <Swatch part={shade} />
            {tool ?? t(`part.${part}`)}
          </li>
        ))}
      {Object.entries(marks).map(
        ([mark, isIn]) =>
          columns.some(isIn) && (
            <li key={mark}>
              <i class={`key-${mark}`} />
              {t(`key.${mark}`)}
            </li>
          ),
      )}
      {(note || hasBuckets) && <li class="note">{t(note ?? "key.buckets")}</li>}
    </ul>
  );
}
