import { billedCost } from "../monitor/phrases";
import { explained } from "../shared/floating";
import { floor } from "../shared/gaps";
import { useWords } from "../shared/locale";
import type { Frame } from "./frame";

interface Props {
  frame: Frame;
  groupedBy: string;
  onGroup(key: string): void;
}

/** How many runs there are, their whole bill, and the choice of grouping. */
export function Headline({ frame, groupedBy, onGroup }: Props) {
  const words = useWords();
  const { t, count, short, percent } = words;
  const { runs, whole, overhead, groupings, errors } = frame;
  const running = runs.filter((run) => run.figures.state === "updating").length;
  // The whole bill is of the measured runs, or if there are none, of the replays.
  const simulated = runs.filter((run) => run.figures.is_simulated).length;
  const measured = runs.length - simulated;
  const replays = t("compare.replays", { n: simulated });
  const total = t(measured ? "bill.total" : "bill.total_simulated");
  const unpriced =
    whole.unpriced.length > 0 && t("cost.unpriced", { models: whole.unpriced.join(", ") });
  const notes = [
    whole.cost !== null && billedCost(words, whole.cost, !!unpriced, whole.is_complete),
    whole.cached && t("bill.cached", { share: percent(whole.cached) }),
    t("compare.requests", { n: whole.requests }),
  ];
  return (
    <div class="runs-headline line">
      <b class="runs-count">
        {measured ? t("compare.runs", { n: measured }) : simulated ? replays : t("compare.empty")}
      </b>
      {runs.length > 0 && (
        <span
          {...explained(
            `${total} ${floor(words, count(whole.billed), whole.is_complete)}`,
            t("compare.once"),
            unpriced,
          )}
        >
          <span class="muted">{total}</span>{" "}
          <b>{floor(words, short(whole.billed, whole.is_complete), whole.is_complete)}</b>
          <span class="muted"> · {notes.filter(Boolean).join(" · ")}</span>
        </span>
      )}
      {overhead && <Overhead bill={overhead} />}
      {measured > 0 && simulated > 0 && (
        <span class="muted">{t("compare.beside", { replays })}</span>
      )}
      {running > 0 && <span class="runs-running">{t("compare.running", { n: running })}</span>}
      {errors.length > 0 && (
        <span class="runs-errors" {...explained(...errors)}>
          {t("compare.unreadable", { n: frame.error_count })}
        </span>
      )}
      {groupings.length > 1 && (
        <label class="end muted">
          {t("compare.group_by")}{" "}
          <select value={groupedBy} onChange={(event) => onGroup(event.currentTarget.value)}>
            {groupings.map(({ key }) => (
              <option key={key} value={key}>
                {t(key ? `by.${key}` : "compare.by_run")}
              </option>
            ))}
          </select>
        </label>
      )}
    </div>
  );
}

function Overhead({ bill }: { bill: Frame["whole"] }) {
  const words = useWords();
  const { t, short } = words;
  const { billed, cost, unpriced, is_complete: isComplete } = bill;
  const figures = [
    floor(words, short(billed, isComplete), isComplete),
    ...(cost === null ? [] : [billedCost(words, cost, unpriced.length > 0, isComplete)]),
  ];
  return (
    <span class="muted" {...explained(t("compare.apart"))}>
      {t("compare.overhead", { bill: figures.join(" · ") })}
    </span>
  );
}
