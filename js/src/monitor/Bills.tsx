import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { explained, placeNear } from "../shared/floating";
import { briefFloor, floor } from "../shared/gaps";
import { useWords } from "../shared/locale";
import { Table } from "../shared/Table";
import { type Charge, type Frame, type FrameMoment, SEGMENTS } from "./frame";
import { billedCost, costText } from "./phrases";

/** What was processed and what it cost. It is drawn in ink, never in the gauge's colours. */
export function Bills({
  frame,
  moment: { row, details, isPast },
}: {
  frame: Frame;
  moment: FrameMoment;
}) {
  const words = useWords();
  const { t, count, percent, money } = words;
  const billed = details?.billed;
  const { is_complete, is_turn_complete, is_partly_priced } = row.setup;
  const note = (requests: number, charge: Charge | null) => {
    const made = t("count.requests", { n: requests });
    if (isPast || !charge || charge.cost === null) return made;
    return `${made} · ${billedCost(words, charge.cost, charge.unpriced.length > 0, charge.is_complete)}`;
  };
  const unpriced = billed?.unpriced.length
    ? t("cost.unpriced", { models: billed.unpriced.join(", ") })
    : null;
  const saved = billed?.saved
    ? t(billed.saved > 0 ? "cost.saved" : "cost.lost", { cost: money(Math.abs(billed.saved)) })
    : null;
  return (
    <div class="bills" data-gap={!is_complete || undefined}>
      <Stat
        label={t("bill.turn")}
        about={[t("about.turn")]}
        value={floor(words, count(row.turn_tokens), is_turn_complete)}
      >
        {note(row.turn_requests, frame.turn)}
      </Stat>
      {frame.cell && !isPast && (
        <Stat
          label={t("bill.cell")}
          about={[t("about.cell")]}
          value={floor(words, count(frame.cell.total), frame.cell.is_complete)}
        >
          {note(frame.cell.requests, frame.cell)}
        </Stat>
      )}
      <Stat
        label={t(row.setup.is_simulated ? "bill.total_simulated" : "bill.total")}
        about={[t("about.total", { n: row.billed_requests })]}
        value={floor(words, count(row.billed_tokens), is_complete)}
      >
        {row.cached
          ? t("bill.cached", { share: percent(row.cached) })
          : t("count.requests", { n: row.billed_requests })}
      </Stat>
      <Stat
        label={t("bill.cost")}
        about={[t("about.cost"), unpriced && t("about.unpriced", { unpriced }), unpriced && saved]}
        value={billedCost(words, row.billed_cost, is_partly_priced, is_complete)}
      >
        {unpriced ?? saved}
      </Stat>
      <ByModel billed={billed} />
    </div>
  );
}

interface StatProps {
  label: string;
  about: (string | null)[];
  value: string;
  children: ComponentChildren;
}

const Stat = ({ label, about, value, children }: StatProps) => (
  <div class="stat" {...explained(...about)}>
    <span class="small muted">{label}</span>
    <b>{value}</b>
    <span class="small muted remark">{children}</span>
  </div>
);

function ByModel({ billed }: { billed: Charge | undefined }) {
  const words = useWords();
  const { t, count, money } = words;
  const [button, popover] = [useRef<HTMLButtonElement>(null), useRef<HTMLDivElement>(null)];
  const place = () =>
    popover.current && button.current && placeNear(popover.current, button.current, "right");
  const line = (name: string, charge: Charge) => (
    <tr key={name}>
      <th scope="row" class="text clip name">
        {name}
      </th>
      <td>{count(charge.requests)}</td>
      {[...charge.segments, charge.total].map((figure, index) => (
        <td key={index}>{briefFloor(count(figure), charge.is_complete)}</td>
      ))}
      <td>{costText(words, charge.cost, charge.unpriced.length > 0 || !charge.is_complete)}</td>
      <td>{money(charge.saved)}</td>
    </tr>
  );
  const models = Object.entries(billed?.by_model ?? {});
  const headings = [
    "column.model",
    "column.requests",
    ...SEGMENTS.map((each) => `column.${each}`),
    "column.processed",
    "bill.cost",
    "column.saved",
  ];
  return (
    <>
      <button
        ref={button}
        type="button"
        class="small by-model"
        popovertarget="by-model"
        disabled={models.length === 0}
      >
        {t("bill.by_model")}
      </button>
      <div ref={popover} id="by-model" class="floating models" popover="auto" onToggle={place}>
        <p>
          <b>{t("bill.title")}</b> <span class="muted">{t("bill.not_context")}</span>
        </p>
        <Table
          label={t("bill.title")}
          headings={headings.map((key) => t(key))}
          footer={
            billed && (models.length > 1 || !billed.is_complete) && line(t("bill.all"), billed)
          }
        >
          {models.map(([name, charge]) => line(name, charge))}
        </Table>
      </div>
    </>
  );
}
