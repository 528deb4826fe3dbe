import { ticks } from "d3-array";
import { along, DASH } from "../shared/format";
import { briefFloor, floor } from "../shared/gaps";
import { useWidth } from "../shared/hooks";
import { useWords } from "../shared/locale";
import type { Column, Picture } from "./frames";
import type { Place } from "./Transport";

export const PARTS = ["reread", "new", "reply", "passes"] as const;

const HEIGHT = 210;
const FEWEST_SLOTS = 4;
/** Where the context column and the pile stand, as fractions of the width. */
const PILED = { context: 0.14, pile: 0.54, width: 0.3 };
const FONT_SIZE = 11;

/** Pixels that a figure needs, in the text of `area`. */
function roomIn(area: Element | null) {
  const size = area && Number.parseFloat(getComputedStyle(area).fontSize);
  const scale = (size || FONT_SIZE) / FONT_SIZE;
  return { across: 46 * scale, named: 120 * scale, up: 16 * scale, number: 26 * scale };
}

interface Props {
  picture: Picture;
  now: Column;
  place: Place;
  isPiled: boolean;
  /** The columns show neither their parts nor their figures. */
  isPlain: boolean;
}

/** Boxes, not SVG, so that the browser moves each column to the pile and back by itself. */
export function Plot({ picture, now, place, isPiled, isPlain }: Props) {
  const { t, count, short } = useWords();
  const [ref, width] = useWidth<HTMLDivElement>();
  const room = roomIn(ref.current);
  const { columns } = picture;
  const top = isPiled ? picture.piled_top : picture.top;
  const slots = Math.max(columns.length, FEWEST_SLOTS);
  const slot = width / slots;
  const up = (tokens: number) => along(tokens / top);
  const fits = (tokens: number) =>
    (isPiled || slot >= room.across) && (tokens / top) * HEIGHT >= room.up;
  const numberEvery = [1, 2, 5, 10, 20].find((each) => each * slot >= room.number) ?? 50;
  const context = now.context === null ? DASH : `${now.is_bound ? "≤ " : ""}${count(now.context)}`;
  const scrub = (event: PointerEvent) => {
    const area = ref.current?.getBoundingClientRect();
    if (area && event.buttons === 1 && !isPiled) {
      place.go(Math.floor((event.clientX - area.left) / slot));
    }
  };

  const draw = (column: Column, index: number) => {
    const beside = { left: along(index / slots), width: along(1 / slots), bottom: "0%" };
    const when = index > place.at ? "ahead" : index === place.at ? "now" : "past";
    if (column.number === null) {
      return <div key={`cut ${index}`} class="cut" data-when={when} style={beside} />;
    }
    const piled = { left: along(PILED.pile), width: along(PILED.width), bottom: up(column.base) };
    return (
      <div
        key={column.number}
        class="column"
        data-when={when}
        data-tone={index === now.held ? "context" : column.role}
        style={{ ...(isPiled ? piled : beside), height: up(column.height), "--lag": index / slots }}
      >
        <div class="parts">
          {column.parts.map((tokens, part) => (
            <div key={PARTS[part]} class={`part ${PARTS[part]}`} style={{ flexGrow: tokens }}>
              {part === 0 && column.cached > 0 && (
                <div class="cached" style={{ height: along(column.cached / tokens) }} />
              )}
              {!isPiled && fits(tokens) && (
                <span>
                  {count(tokens)} {slot >= room.named && t(`columns.${PARTS[part]}`)}
                </span>
              )}
            </div>
          ))}
        </div>
        {isPiled && fits(column.height) && <span class="inside">{count(column.height)}</span>}
        {!isPiled && slot >= room.across && index !== now.held && (
          <span class="total">{column.height ? count(column.height) : DASH}</span>
        )}
        {column.number % numberEvery === 0 && <span class="number">{column.number}</span>}
      </div>
    );
  };

  const tower = (kind: string, left: number, tokens: number | null, label: string) => (
    <div
      class={`tower ${kind}`}
      style={{ left: along(left), width: along(PILED.width), height: up(tokens ?? 0) }}
    >
      <b class="total">{label}</b>
      <span class="number">{t(`teaching.${kind}`)}</span>
    </div>
  );

  const middle = ((now.held ?? place.at) + 0.5) / slots;
  return (
    <div
      class={`plot ${isPiled ? "piled" : "beside"} ${slot < 7 ? "dense" : ""}`}
      data-plain={isPlain || undefined}
      role="img"
      aria-label={t("columns.picture", {
        context: now.context === null ? t("state.unknown") : context,
        billed: floor({ t }, count(now.billed), now.is_complete),
      })}
    >
      <div
        class="area"
        ref={ref}
        style={{ height: `${HEIGHT}px` }}
        onPointerDown={scrub}
        onPointerMove={scrub}
      >
        {ticks(0, top, 4).map((tick) => (
          <div key={tick} class="tick" style={{ bottom: up(tick) }}>
            <span>{short(tick)}</span>
          </div>
        ))}
        {tower("context", PILED.context, now.context, context)}
        {tower("billed", PILED.pile, now.billed, briefFloor(count(now.billed), now.is_complete))}
        {columns.map(draw)}
        {now.capacity !== null && now.capacity <= top && (
          <div class="window" style={{ bottom: up(now.capacity) }}>
            <span>{t("teaching.window", { tokens: short(now.capacity) })}</span>
          </div>
        )}
        {now.context !== null && (
          <div class="level" style={{ left: along(middle), height: up(now.context) }}>
            <b style={{ "--shift": along(slot < 90 ? middle : 0.5) }}>{context}</b>
          </div>
        )}
      </div>
    </div>
  );
}
