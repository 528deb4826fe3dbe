import { useEffect, useRef, useState } from "preact/hooks";
import { downloadCsv } from "../shared/csv";
import { briefFloor } from "../shared/gaps";
import { useAnswer } from "../shared/hooks";
import { useWords } from "../shared/locale";
import { type Order, SortHeader, sorted } from "../shared/SortHeader";
import { Table } from "../shared/Table";
import type { Ask } from "../shared/widget";
import { everyRow, tableOf } from "./exporting";
import { type Frame, rowsOf, type Stretch, type TimelineRow } from "./frame";
import { bounded, dropCause } from "./phrases";

const SHOWN = 200;
const SORTABLE = ["number", "size", "growth", "processed", "cost"] as const;
type SortKey = (typeof SORTABLE)[number];

interface Props {
  frame: Frame;
  chosen: TimelineRow | null;
  onChoose(row: TimelineRow | null): void;
  ask: Ask | null;
}

export function Requests({ frame, chosen, onChoose, ask }: Props) {
  const { t } = useWords();
  const { conversation, count } = frame;
  const [{ order, stop }, setSorting] = useState({ order: ["number", true] as Order, stop: count });
  const [isExporting, setExporting] = useState(false);
  const [key, descending] = order as [SortKey, boolean];
  const recent = rowsOf(frame.timeline);
  const needsKernel = recent.length < count && !(key === "number" && descending);
  const question = { type: "ranking", conversation, stop, key, descending };
  const ranked = useAnswer<Stretch>(ask, needsKernel ? question : null);
  const older = ranked ? rowsOf(ranked).filter((row) => row.position < count - recent.length) : [];
  const rows = sorted([...older, ...recent], (row) => row[key], descending).slice(0, SHOWN);

  const exportAll = async () => {
    setExporting(true);
    const all = await everyRow(frame, ask);
    if (all)
      downloadCsv(`${frame.name ?? "requests"}.csv`, tableOf(all, frame.now.setup.is_complete));
    setExporting(false);
  };
  const sortable = (column: SortKey, kind?: string) => (
    <SortHeader
      key={column}
      column={column}
      label={t(`column.${column}`)}
      order={order}
      onSort={(next) => setSorting({ order: next, stop: count })}
      class={kind}
    />
  );
  const headings = [
    sortable("number", "text"),
    t("column.turn"),
    t("column.time"),
    ...SORTABLE.slice(1).map((column) => sortable(column)),
    <th key="notes" scope="col" class="text notes">
      {t("column.notes")}
    </th>,
  ];
  const isPartial = needsKernel && !ranked;
  return (
    <>
      <Table label={t("panel.requests")} headings={headings}>
        {rows.map((row) => (
          <RequestRow
            key={row.number}
            row={row}
            isChosen={row.number === chosen?.number}
            onChoose={onChoose}
          />
        ))}
      </Table>
      <div class="line small muted footnote">
        {rows.length < count && (
          <span>{t("requests.shown", { shown: rows.length, n: count })}</span>
        )}
        {isPartial && <span>{t("requests.partial", { n: recent.length })}</span>}
        {ask && (isPartial || isExporting) && <span>{t("wait.kernel")}</span>}
        <button type="button" class="outlined end" disabled={isExporting} onClick={exportAll}>
          {ask || recent.length === count
            ? t("requests.export")
            : t("requests.export_latest", { n: recent.length })}
        </button>
      </div>
    </>
  );
}

function RequestRow({
  row,
  isChosen,
  onChoose,
}: {
  row: TimelineRow;
  isChosen: boolean;
  onChoose: Props["onChoose"];
}) {
  const words = useWords();
  const { t, count, signed, fineMoney, clock } = words;
  const { status, is_bound, is_request_complete } = row.setup;
  const ref = useRef<HTMLTableRowElement>(null);
  // `scrollIntoView` would move the notebook too, from under the pointer.
  useEffect(() => {
    const [line, box] = [ref.current, ref.current?.closest(".scroll")];
    if (!isChosen || !line || !box) return;
    const offset = line.offsetTop - box.scrollTop;
    if (offset < line.offsetHeight || offset > box.clientHeight - line.offsetHeight) {
      box.scrollTop = line.offsetTop - box.clientHeight / 2;
    }
  }, [isChosen]);
  const notes = [
    status !== "completed" && t(`status.${status}`),
    row.drop && dropCause(words, row.drop),
    row.miss && t("requests.miss", { cause: t(`miss.${row.miss[0]}`) }),
  ];
  return (
    <tr ref={ref} aria-current={isChosen || undefined}>
      <th scope="row" class="text">
        <button
          type="button"
          class="link"
          aria-pressed={isChosen}
          onClick={() => onChoose(isChosen ? null : row)}
        >
          {count(row.number)}
        </button>
      </th>
      <td>{count(row.turn)}</td>
      <td>{clock(row.at)}</td>
      <td>{bounded(count(row.size), is_bound && row.size !== null)}</td>
      <td>{signed(row.growth)}</td>
      <td>{briefFloor(count(row.processed), is_request_complete)}</td>
      <td>{briefFloor(fineMoney(row.cost, is_request_complete), is_request_complete)}</td>
      <td class="text muted notes">{notes.filter(Boolean).join(" · ")}</td>
    </tr>
  );
}
