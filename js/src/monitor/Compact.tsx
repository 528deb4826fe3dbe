import { explained } from "../shared/floating";
import { briefFloor } from "../shared/gaps";
import { useWords } from "../shared/locale";
import { Advice } from "./Findings";
import type { Figure, Frame, FrameMoment } from "./frame";
import { MainBar, Reading, Status } from "./Gauge";
import { Limits } from "./Limits";
import { costText } from "./phrases";

/** One line, with fixed columns so that many monitors line up. */
export function Compact({ frame, moment }: { frame: Frame; moment: FrameMoment }) {
  const words = useWords();
  const { t, short } = words;
  const { row } = moment;
  const name = frame.name ?? t("gauge.context");
  const processed = (
    key: string,
    total: Figure,
    cost: Figure,
    isPartial: boolean,
    isComplete: boolean,
  ) =>
    t(key, { tokens: briefFloor(short(total, isComplete), isComplete) }) +
    (cost === null ? "" : ` · ${costText(words, cost, isPartial || !isComplete)}`);
  const { is_partly_priced, is_complete, is_simulated } = row.setup;
  const total = processed(
    is_simulated ? "bill.brief_simulated" : "bill.brief",
    row.billed_tokens,
    row.billed_cost,
    is_partly_priced,
    is_complete,
  );
  const { cell } = frame;
  return (
    <div class="card compact" data-level={row.setup.level}>
      <div class="one-line" data-cell={cell !== null || undefined}>
        <span class="title clip" {...explained(name, row.setup.model)}>
          {name}
        </span>
        <MainBar frame={frame} row={row} />
        <Reading row={row} thresholds={frame.thresholds} />
        <Status moment={moment} />
        <span
          class="muted small clip brief"
          {...explained(cell && total, t("about.total", { n: row.billed_requests }))}
        >
          {cell
            ? processed(
                "bill.brief_cell",
                cell.total,
                cell.cost,
                cell.unpriced.length > 0,
                cell.is_complete,
              )
            : total}
        </span>
      </div>
      <Limits frame={frame} />
      <Advice frame={frame} />
    </div>
  );
}
