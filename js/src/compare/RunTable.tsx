import { useMemo, useState } from "preact/hooks";
import { downloadCsv } from "../shared/csv";
import { useWords } from "../shared/locale";
import { type Order, SortHeader, sorted } from "../shared/SortHeader";
import { Table } from "../shared/Table";
import { columnsFor, csvRows, naturally } from "./columns";
import type { Selection } from "./filter";
import type { Frame, Spotlight } from "./frame";
import { Name } from "./Name";
import { shortener } from "./names";

const FIRST_ROWS = 1000;
const STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

interface Props {
  frame: Frame;
  selection: Selection;
  selected: string | null;
  filter: string;
  onFilter(filter: string): void;
  onOpen(name: string): void;
  onSpotlight(spotlight: Spotlight): void;
}

/** One row a run. The rows are one tab stop, within which the arrow keys move. */
export function RunTable({
  frame,
  selection: { members, unknown },
  selected,
  filter,
  onFilter,
  onOpen,
  onSpotlight,
}: Props) {
  const words = useWords();
  const { t } = words;
  const [order, setOrder] = useState<Order>(["", false]);
  const [limit, setLimit] = useState(FIRST_ROWS);
  const columns = useMemo(() => columnsFor(frame, words), [frame, words]);
  const shorten = useMemo(() => shortener(frame.runs.map(({ name }) => name)), [frame]);
  const rows = useMemo(() => {
    const [id, descending] = order;
    const column = columns.find((each) => each.id === id);
    if (column) return sorted(members, ({ run }) => column.rank(run), descending);
    return id ? sorted(members, ({ run }) => naturally(run.name), descending) : members;
  }, [members, columns, order]);
  const shown = rows.slice(0, limit);
  const stop = (shown.find(({ run }) => run.name === selected) ?? shown[0])?.run;
  const download = () => {
    const runs = rows.map(({ run }) => run);
    downloadCsv("runs.csv", csvRows(runs, columns, frame.error_count, words));
  };
  const headings = [{ id: "name", label: t("runs.run"), isText: true }, ...columns].map(
    ({ id, label, isText }) => (
      <SortHeader
        key={id}
        column={id}
        label={label}
        order={order}
        onSort={setOrder}
        class={isText ? "text" : undefined}
      />
    ),
  );
  return (
    <div class="runs-table">
      <div class="toolbar">
        <input
          type="search"
          value={filter}
          placeholder={t("compare.filter_hint")}
          aria-label={t("compare.filter")}
          onInput={(event) => onFilter(event.currentTarget.value)}
        />
        <span class="muted small" role="status">
          {shown.length < frame.runs.length &&
            t("compare.shown", { shown: shown.length, n: frame.runs.length })}
        </span>
        <span class="tools small">
          {shown.length < rows.length && (
            <button type="button" onClick={() => setLimit(Infinity)}>
              {t("compare.show_all", { n: rows.length })}
            </button>
          )}
          <button type="button" onClick={download}>
            {t("compare.download")}
          </button>
        </span>
      </div>
      <Table label={t("compare.table")} headings={headings}>
        {shown.map(({ run, group }) => (
          <tr
            key={run.name}
            data-open={run.name === selected ? "" : undefined}
            onClick={() => onOpen(run.name)}
            onKeyDown={moveFocus}
            onPointerEnter={() => onSpotlight({ run: run.name })}
            onPointerLeave={() => onSpotlight(null)}
          >
            <th scope="row" class="text">
              <button
                type="button"
                title={run.name}
                tabIndex={run === stop ? 0 : -1}
                aria-expanded={run.name === selected}
                onFocus={() => onSpotlight({ run: run.name })}
                onBlur={() => onSpotlight(null)}
              >
                <i class="swatch" style={{ "--colour": group.colour }} />
                <Name>{shorten(run.name)}</Name>
                {["updating", "stale"].includes(run.figures.state) && (
                  <span class="runs-state muted">{t(`state.${run.figures.state}`)}</span>
                )}
                {run.figures.is_simulated && <span class="caveat">{t("state.simulated")}</span>}
                {run.advice.length > 0 && (
                  <span class="caveat" title={run.advice.join("\n")}>
                    {t("runs.notices", { n: run.advice.length })}
                  </span>
                )}
              </button>
            </th>
            {columns.map((column) => (
              <td
                key={column.id}
                class={column.isText ? "text" : undefined}
                title={column.title?.(run)}
              >
                {column.isText ? (
                  <span class="runs-value">{column.text(run)}</span>
                ) : (
                  column.text(run)
                )}
              </td>
            ))}
          </tr>
        ))}
      </Table>
      {rows.length === 0 && (
        <p class="runs-none muted">
          {unknown.length > 0
            ? t("compare.no_filter_key", { key: unknown.join(", ") })
            : t("compare.no_match")}
        </p>
      )}
    </div>
  );
}

function moveFocus(event: KeyboardEvent): void {
  const row = event.currentTarget as HTMLTableRowElement;
  const [step, rows] = [STEPS[event.key], row.parentElement?.children];
  if (!step || !rows) return;
  event.preventDefault();
  const index = Math.min(Math.max(row.sectionRowIndex + step, 0), rows.length - 1);
  rows[index]?.querySelector("button")?.focus();
}
