import { max } from "d3-array";
import { useState } from "preact/hooks";
import { along } from "../shared/format";
import { useWords } from "../shared/locale";
import type { Group, Spotlight } from "./frame";
import { medianBill, medianOf, medianPeak, omissions, type Unit } from "./medians";
import { Name } from "./Name";

interface Props {
  groups: Group[];
  hidden: Set<string>;
  onToggle(id: string): void;
  onSpotlight(spotlight: Spotlight): void;
}

/** Each group's bill, in ink and on a scale of its own. It is also the curves' legend. */
export function GroupBills({ groups, hidden, onToggle, onSpotlight }: Props) {
  const words = useWords();
  const { t, short, money } = words;
  const [unit, setUnit] = useState<Unit>("billed");
  const runs = groups.flatMap((group) => group.runs);
  const most = max(runs, (run) => run.figures[unit]) || null;
  const [format, other] = unit === "billed" ? [short, "cost" as const] : [money, "billed" as const];
  return (
    <div class="runs-bills">
      <p class="runs-caption">
        <b>{t("compare.bill")}</b>
        <span class="switch end">
          {(["billed", "cost"] as const).map((each) => (
            <button
              key={each}
              type="button"
              aria-pressed={unit === each}
              onClick={() => setUnit(each)}
            >
              {t(each === "billed" ? "compare.tokens" : "compare.dollars")}
            </button>
          ))}
        </span>
      </p>
      <ul data-roomy={groups.length <= 4 ? "" : undefined}>
        {groups.map((group) => {
          const light = () => onSpotlight({ group: group.id });
          const dim = () => onSpotlight(null);
          const tokens = medianPeak(group.runs, words);
          const peak = t("compare.median_peak", { tokens });
          return (
            <li key={group.id}>
              <button
                type="button"
                aria-pressed={!hidden.has(group.id)}
                aria-description={[group.label, peak, t("compare.toggle")].join("\n")}
                onClick={() => onToggle(group.id)}
                onPointerEnter={light}
                onFocus={light}
                onPointerLeave={dim}
                onBlur={dim}
              >
                <span class="runs-group">
                  <i class="swatch" style={{ "--colour": group.colour }} />
                  <Name>{group.shortLabel}</Name>
                  {group.runs.length > 1 && <span class="muted">×{group.runs.length}</span>}
                  <b class="end">{medianBill(group.runs, unit, words)}</b>
                  {medianOf(group.runs, other) !== null && (
                    <span class="muted">{medianBill(group.runs, other, words)}</span>
                  )}
                </span>
                <Spread group={group} unit={unit} most={most ?? 1} />
                {group.isSimulated && <span class="caveat">{t("state.simulated")}</span>}
                {omissions(group.runs, words).map((omission) => (
                  <span key={omission} class="caveat">
                    {omission}
                  </span>
                ))}
              </button>
            </li>
          );
        })}
      </ul>
      <p class="runs-scale muted">
        <span>0</span>
        {runs.length > groups.length && <span>{t("compare.bill_note")}</span>}
        <span>{format(most)}</span>
      </p>
    </div>
  );
}

function Spread({ group, unit, most }: { group: Group; unit: Unit; most: number }) {
  const amounts = group.runs.flatMap((run) => run.figures[unit] ?? []);
  const marks = amounts.map((amount) => `M${((amount / most) * 1000).toFixed(0)} 0v1`);
  return (
    <span class="runs-spread">
      <i style={{ width: along((medianOf(group.runs, unit) ?? 0) / most) }} />
      {amounts.length > 1 && (
        <svg viewBox="0 0 1000 1" preserveAspectRatio="none" aria-hidden="true">
          <path d={marks.join("")} opacity={amounts.length > 20 ? 0.4 : 0.8} />
        </svg>
      )}
    </span>
  );
}
