import { useMemo, useRef, useState } from "preact/hooks";
import { useWords } from "../shared/locale";
import type { Link } from "../shared/widget";
import { Bills } from "./Bills";
import { Compact } from "./Compact";
import { Findings } from "./Findings";
import { columnsOf, type Frame, momentOf, type TimelineRow } from "./frame";
import { Gauge } from "./Gauge";
import { Limits } from "./Limits";
import { LeadingTools, leadingTools } from "./layers";
import { Panels } from "./Panels";
import { Timeline } from "./Timeline";
import { useTrailing } from "./trailing";

export interface Choices {
  selected: number | null;
}

interface Props {
  frame: Frame;
  link: Link<Choices>;
}

export function Monitor({ frame, link }: Props) {
  const { t } = useWords();
  const [isUnfolded, setUnfolded] = useState(false);
  const isLine = frame.is_compact || (frame.is_brief && !isUnfolded);
  return (
    <div class={frame.is_brief ? "foldable" : undefined}>
      {frame.is_brief && (
        <button
          type="button"
          class="disclosure fold"
          aria-label={t("gauge.unfold")}
          aria-expanded={isUnfolded}
          onClick={() => setUnfolded(!isUnfolded)}
        />
      )}
      {isLine ? (
        <Compact frame={frame} moment={momentOf(frame, link.choices.selected, [])} />
      ) : (
        <Card frame={frame} link={link} />
      )}
    </div>
  );
}

function Card({ frame, link }: Props) {
  // The timeline and the tables are most of the drawing, and the gauge must not wait for them.
  const history = useTrailing(frame);
  const columns = useMemo(() => columnsOf(history.timeline), [history]);
  const leading = useMemo(() => leadingTools(columns), [columns]);
  // The chosen row may come from a zoom or a sort, or leave the frame as the run goes on.
  const picked = useRef<TimelineRow>(undefined);
  const linked = useRef(link);
  linked.current = link;
  const { ask, choices } = link;
  const rows = () => [...columns.map(({ row }) => row), picked.current];
  const moment = momentOf(frame, choices.selected, rows());
  const below = useMemo(() => {
    const then = momentOf(history, choices.selected, rows());
    const choose = (row: TimelineRow | null) => {
      picked.current = row ?? undefined;
      linked.current.choose({ selected: row?.number ?? null });
    };
    return (
      <>
        {history.count > 0 && (
          <Timeline
            key={history.conversation}
            frame={history}
            columns={columns}
            chosen={then.isPast ? then.row : null}
            onChoose={choose}
            ask={ask}
          />
        )}
        {(history.count > 0 || !!history.now.details?.agent_count) && (
          <Panels frame={history} moment={then} onChoose={choose} ask={ask} />
        )}
      </>
    );
  }, [history, choices.selected, ask]);
  return (
    <LeadingTools.Provider value={leading}>
      <div class="card monitor" data-past={moment.isPast || undefined}>
        <div
          class="gauge"
          data-level={moment.row.setup.level}
          data-rapid={frame.count > history.count + 1 || undefined}
        >
          <Gauge frame={frame} moment={moment} />
          <Findings frame={frame} moment={moment} />
        </div>
        {(frame.count > 0 || moment.row.billed_tokens !== null) && (
          <Bills frame={frame} moment={moment} />
        )}
        {!moment.isPast && <Limits frame={frame} />}
        {below}
      </div>
    </LeadingTools.Provider>
  );
}
