import { useMemo, useRef, useState } from "preact/hooks";
import { useWords } from "../shared/locale";
import type { Link } from "../shared/widget";
import { Bills } from "./Bills";
import { Compact } from "./Compact";
import { Findings } from "./Findings";
import { columnsOf, type Frame, momentOf, type TimelineRow } from "./frame";
import { Gauge } from "./Gauge";
import { LeadingTools, leadingTools } from "./layers";
import { Panels } from "./Panels";
import { Timeline } from "./Timeline";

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
  const columns = useMemo(() => columnsOf(frame.timeline), [frame]);
  const leading = useMemo(() => leadingTools(columns), [columns]);
  // The chosen row may come from a zoom or a sort, or leave the frame as the run goes on.
  const picked = useRef<TimelineRow>(undefined);
  const moment = momentOf(frame, link.choices.selected, [
    ...columns.map(({ row }) => row),
    picked.current,
  ]);
  const choose = (row: TimelineRow | null) => {
    picked.current = row ?? undefined;
    link.choose({ selected: row?.number ?? null });
  };
  const { ask } = link;
  return (
    <LeadingTools.Provider value={leading}>
      <div class="card monitor" data-past={moment.isPast || undefined}>
        <div class="gauge" data-level={moment.row.setup.level}>
          <Gauge frame={frame} moment={moment} />
          <Findings frame={frame} moment={moment} />
        </div>
        {(frame.count > 0 || moment.row.billed_tokens !== null) && (
          <Bills frame={frame} moment={moment} />
        )}
        {frame.count > 0 && (
          <Timeline
            key={frame.conversation}
            frame={frame}
            columns={columns}
            chosen={moment.isPast ? moment.row : null}
            onChoose={choose}
            ask={ask}
          />
        )}
        {(frame.count > 0 || !!frame.now.details?.agent_count) && (
          <Panels frame={frame} moment={moment} onChoose={choose} ask={ask} />
        )}
      </div>
    </LeadingTools.Provider>
  );
}
