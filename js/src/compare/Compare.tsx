import { useMemo, useRef, useState } from "preact/hooks";
import { Notices } from "../shared/gaps";
import { useWords } from "../shared/locale";
import type { Link } from "../shared/widget";
import { Curves } from "./Curves";
import { Detail } from "./Detail";
import { select } from "./filter";
import { type Choices, type Frame, groupsOf, runsOf, type Spotlight } from "./frame";
import { GroupBills } from "./GroupBills";
import { Headline } from "./Headline";
import { RunTable } from "./RunTable";
import { Scores } from "./Scores";
import { Suggestions } from "./Suggestions";

export function Compare({ frame, link }: { frame: Frame; link: Link<Choices> }) {
  const words = useWords();
  const { group_by: wanted, selected } = link.choices;
  const card = useRef<HTMLDivElement>(null);
  const [hidden, setHidden] = useState(new Set<string>());
  const [filter, setFilter] = useState("");
  const [spotlight, setSpotlight] = useState<Spotlight>(null);
  const [sought, setSought] = useState<string | null>(null);

  const grouping = frame.groupings.find(({ key }) => key === wanted) ?? frame.groupings[0];
  const runs = useMemo(() => runsOf(frame), [frame]);
  const selection = useMemo(
    () => select(runs, grouping ? groupsOf(runs, grouping, words) : [], filter, hidden),
    [runs, grouping, words, filter, hidden],
  );
  const { members, groups } = selection;

  const toggle = (id: string) =>
    setHidden(
      new Set(hidden.has(id) ? [...hidden].filter((each) => each !== id) : [...hidden, id]),
    );
  const open = (name: string) => {
    setSought(name);
    link.choose({ selected: name === selected ? null : name, _request: null });
  };
  const close = () => {
    card.current?.querySelector<HTMLElement>("tr[data-open] button")?.focus();
    link.choose({ selected: null, _request: null });
  };
  // Hundreds of rows are not drawn again each time the spotlight moves.
  const table = useMemo(
    () => (
      <RunTable
        frame={frame}
        selection={selection}
        selected={selected}
        filter={filter}
        onFilter={setFilter}
        onOpen={open}
        onSpotlight={setSpotlight}
      />
    ),
    [frame, selection, selected, filter, link],
  );
  const opened = runs.find((run) => run.name === selected);
  return (
    <div class="card runs" ref={card}>
      <Headline
        frame={frame}
        groupedBy={grouping?.key ?? ""}
        onGroup={(key) => link.choose({ group_by: key })}
      />
      <Notices lines={frame.advice} />
      {frame.runs.length > 0 && (
        <>
          <div class="runs-charts">
            <Curves members={members} spotlight={spotlight} selected={selected} onOpen={open} />
            <GroupBills
              groups={groups}
              hidden={hidden}
              onToggle={toggle}
              onSpotlight={setSpotlight}
            />
          </div>
          <Scores
            runs={runs}
            groups={groups}
            hidden={hidden}
            spotlight={spotlight}
            onSpotlight={setSpotlight}
          />
          {table}
        </>
      )}
      {opened && (
        <Detail
          key={opened.name}
          frame={frame}
          run={opened}
          link={link}
          isSought={sought === selected}
          onClose={close}
        />
      )}
      {frame.suggestions && <Suggestions listing={frame.suggestions} />}
    </div>
  );
}
