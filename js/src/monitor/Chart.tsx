/** The timeline under the pointer and the keys: hover, choose, and drag to zoom. */
import { useMemo, useState } from "preact/hooks";
import { useWidth } from "../shared/hooks";
import { useWords } from "../shared/locale";
import type { Column, Drop, TimelineRow } from "./frame";
import { HoverCard } from "./HoverCard";
import type { Layer } from "./layers";
import { BILL_BASE, box, HEIGHT, indexAt, layOut, TOP } from "./layout";
import { Plot } from "./Plot";

const DRAG_PIXELS = 6;

interface Props {
  columns: Column[];
  layers: Layer[];
  byTime: boolean;
  isWhole: boolean;
  pending: Drop | null;
  chosen: TimelineRow | null;
  onChoose(row: TimelineRow | null): void;
  onZoom(start: number, stop: number): void;
  onScale(factor: number): void;
  onPan(direction: number): void;
}

export function Chart({ columns, layers, byTime, isWhole, pending, chosen, ...act }: Props) {
  const { t, count } = useWords();
  const [ref, width] = useWidth<HTMLDivElement>();
  const [pointer, setPointer] = useState<number | null>(null);
  const [anchor, setAnchor] = useState<number | null>(null);
  const [isByKey, setByKey] = useState(false);
  const layout = useMemo(
    () => layOut(columns, width, byTime, isWhole),
    [columns, width, byTime, isWhole],
  );
  const plot = useMemo(
    () => (
      <Plot columns={columns} layers={layers} layout={layout} byTime={byTime} pending={pending} />
    ),
    [columns, layers, layout, byTime, pending],
  );
  const { edges } = layout;
  const end = edges.at(-1) ?? 0;
  const band = (first: number, last = first) =>
    box(edges[first] ?? 0, edges[last + 1] ?? 0, BILL_BASE, TOP);
  const place = chosen?.position ?? -1;
  const chosenIndex = columns.findIndex(({ start, stop }) => start <= place && place < stop);
  const hovered = pointer !== null && pointer <= end + 2 ? indexAt(layout, pointer) : null;
  const dragged =
    anchor !== null && pointer !== null && Math.abs(pointer - anchor) > DRAG_PIXELS
      ? ([
          indexAt(layout, Math.min(anchor, pointer)),
          indexAt(layout, Math.max(anchor, pointer)),
        ] as const)
      : null;

  const xOf = (event: PointerEvent) =>
    event.clientX - (ref.current?.getBoundingClientRect().left ?? 0);
  const press = (event: PointerEvent) => {
    if (event.button !== 0) return;
    ref.current?.setPointerCapture(event.pointerId);
    setAnchor(xOf(event));
    setPointer(xOf(event));
  };
  const release = (event: PointerEvent) => {
    setAnchor(null);
    if (anchor === null) return;
    if (dragged) return act.onZoom(columns[dragged[0]]?.start ?? 0, columns[dragged[1]]?.stop ?? 0);
    const index = xOf(event) <= end + 2 ? indexAt(layout, xOf(event)) : -1;
    act.onChoose(index === chosenIndex ? null : (columns[index]?.row ?? null));
  };
  const step = (by: number) => {
    const index = (chosenIndex < 0 ? columns.length : chosenIndex) + by;
    const column = columns[Math.max(index, 0)];
    if (!isWhole && (index < 0 || !column)) act.onPan(Math.sign(by));
    if (column || isWhole) act.onChoose(column?.row ?? null);
  };
  const keys: Record<string, () => void> = {
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    PageDown: () => step(-10),
    PageUp: () => step(10),
    Home: () => act.onChoose(columns[0]?.row ?? null),
    End: () => act.onChoose(null),
    Escape: () => act.onChoose(null),
    "+": () => act.onScale(0.5),
    "=": () => act.onScale(0.5),
    "-": () => act.onScale(2),
  };
  const type = (event: KeyboardEvent) => {
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : keys[event.key];
    if (!action) return;
    event.preventDefault();
    setByKey(true);
    action();
  };

  const shown = chosen ?? columns.at(-1)?.row;
  const described = isByKey && chosenIndex >= 0 ? chosenIndex : hovered;
  const column = described === null ? undefined : columns[described];
  return (
    <div
      ref={ref}
      class="chart"
      role="slider"
      tabIndex={0}
      aria-label={t("timeline.label")}
      aria-valuemin={columns[0]?.first}
      aria-valuemax={columns.at(-1)?.last}
      aria-valuenow={shown?.number}
      aria-valuetext={t("timeline.value", {
        number: shown?.number ?? "",
        tokens: count(shown?.size ?? null),
      })}
      onKeyDown={type}
      onPointerDown={press}
      onPointerUp={release}
      onPointerCancel={() => setAnchor(null)}
      onPointerMove={(event) => {
        setByKey(false);
        setPointer(xOf(event));
      }}
      onBlur={() => setByKey(false)}
      onPointerLeave={() => setPointer(null)}
    >
      <svg width={width} height={HEIGHT} aria-hidden="true">
        <path class="hover" d={hovered === null || dragged ? "" : band(hovered)} />
        {plot}
        {chosenIndex >= 0 && (
          <>
            <path
              class="future"
              d={box(edges[chosenIndex + 1] ?? 0, end + 1, BILL_BASE, TOP + 1)}
            />
            <path class="chosen" d={band(chosenIndex)} />
          </>
        )}
        {dragged && <path class="brush" d={band(...dragged)} />}
      </svg>
      {column && described !== null && !dragged && (
        <HoverCard
          column={column}
          layers={layers}
          left={edges[described] ?? 0}
          right={edges[described + 1] ?? 0}
          width={width}
        />
      )}
    </div>
  );
}
