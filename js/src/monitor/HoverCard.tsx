import { briefFloor } from "../shared/gaps";
import { useWords } from "../shared/locale";
import { Swatch } from "../shared/Swatch";
import type { Column, Figure } from "./frame";
import type { Layer } from "./layers";
import { bounded, dropSentence } from "./phrases";

const WIDTH = 244;
const LISTED = 4;

interface Props {
  column: Column;
  layers: Layer[];
  /** The column's sides, and the width of the chart. */
  left: number;
  right: number;
  width: number;
}

export function HoverCard({ column, layers, left, right, width }: Props) {
  const words = useWords();
  const { t, count, percent, signed, money, clock } = words;
  const { row, first, last, drop, drops, misses } = column;
  const { is_bound, status } = row.setup;
  const isBucket = first !== last;
  const miss = isBucket ? null : row.miss;
  const priced = (tokens: Figure, cost: Figure, isComplete = true) =>
    briefFloor(count(tokens), isComplete) +
    (cost === null ? "" : ` · ${briefFloor(money(cost, isComplete), isComplete)}`);
  const x = right + 10 + WIDTH <= width ? right + 10 : Math.max(left - 10 - WIDTH, 0);
  const largest =
    row.size === null
      ? []
      : layers
          .filter(({ tokens }) => tokens(row) > 0)
          .toSorted((a, b) => b.tokens(row) - a.tokens(row));
  return (
    <div
      class="floating hover-card"
      style={{ left: `${x}px`, width: `${WIDTH}px` }}
      aria-hidden="true"
    >
      <p class="pair">
        <b>
          {isBucket ? t("hover.requests", { first, last }) : t("hover.request", { number: first })}
        </b>
        {!isBucket && (
          <span class="muted">
            {t("axis.turn", { n: row.turn })}
            {row.at !== null && ` · ${clock(row.at)}`}
          </span>
        )}
      </p>
      <p class="pair">
        {isBucket ? t("hover.peak", { number: row.number }) : t("gauge.context")}
        <b>
          {bounded(count(row.size), is_bound && row.size !== null)}
          {row.size !== null && row.fraction !== null && ` · ${percent(row.fraction)}`}
        </b>
      </p>
      {largest.slice(0, LISTED).map(({ part, tool, shade, tokens }) => (
        <p key={shade} class="pair muted">
          <span class="clip">
            <Swatch part={shade} />
            {tool ?? t(`part.${part}`)}
          </span>
          <span>{count(tokens(row))}</span>
        </p>
      ))}
      {!isBucket && row.growth !== null && !drop && (
        <p class="pair">
          {t("column.growth")} <span>{signed(row.growth)}</span>
        </p>
      )}
      <p class="pair apart">
        {t("hover.billed")}
        <span>{priced(row.processed, row.cost, row.setup.is_request_complete)}</span>
      </p>
      {status !== "completed" && !isBucket && <p>{t(`ended.${status}`)}</p>}
      {drop && (
        <p class="event">
          {drops > 1 ? t("hover.drops", { n: drops }) : dropSentence(words, drop)}
        </p>
      )}
      {misses > 0 && (
        <p class="missed">
          {miss
            ? t("hover.miss", { cause: t(`miss.${miss[0]}`) })
            : t("count.misses", { n: misses })}
        </p>
      )}
      {miss && (
        <p class="pair muted">
          {t("hover.repaid")}
          <span>{priced(miss[1], miss[2])}</span>
        </p>
      )}
    </div>
  );
}
