import { useState } from "preact/hooks";
import { useWords } from "../shared/locale";
import type { Ask } from "../shared/widget";
import { Agents } from "./Agents";
import { Contents } from "./Contents";
import type { Details, Frame, FrameMoment, TimelineRow } from "./frame";
import { Misses } from "./Misses";
import { ProfilePanel } from "./ProfilePanel";
import { Requests } from "./Requests";
import { WhatIfPanel } from "./WhatIfPanel";

const DETAILED = { contents: Contents, misses: Misses, agents: Agents };
type Panel = keyof typeof DETAILED | "requests" | "profile" | "what_if";

interface Props {
  frame: Frame;
  moment: FrameMoment;
  onChoose(row: TimelineRow | null): void;
  ask: Ask | null;
}

function agentsLabel({ agents }: Details): string {
  if (agents.every((each) => each.is_subagent)) return "panel.subagents";
  return agents.some((each) => each.is_subagent) ? "panel.agents" : "panel.others";
}

/** What unfolds, one at a time. The tree of subagents is open until the user chooses otherwise. */
export function Panels({ frame, moment, onChoose, ask }: Props) {
  const { t, count } = useWords();
  const [wanted, setWanted] = useState<Panel | null>();
  const present = frame.now.details;
  const shown = moment.details ?? present;
  if (!present || !shown) return null;
  const hasSubagents = present.agents.some((each) => each.is_subagent);
  const open = wanted === undefined && hasSubagents ? "agents" : wanted;
  const misses = shown.misses.reduce((sum, [, requests]) => sum + requests, 0);
  const tab = (panel: Panel, key: string, badge?: number) => (
    <button
      type="button"
      class="disclosure"
      aria-expanded={open === panel}
      onClick={() => setWanted(open === panel ? null : panel)}
    >
      {t(key)} {badge !== undefined && <span class="badge">{count(badge)}</span>}
    </button>
  );
  const Detailed = open && open in DETAILED && DETAILED[open as keyof typeof DETAILED];
  return (
    <div class="panels">
      <div class="tabs">
        {tab("contents", "panel.contents")}
        {frame.count > 0 && tab("profile", "panel.profile")}
        {frame.count > 0 && tab("what_if", "panel.what_if")}
        {present.misses.length > 0 && tab("misses", "panel.misses", misses)}
        {present.agent_count > 0 && tab("agents", agentsLabel(present), shown.agent_count)}
        {tab("requests", "panel.requests", frame.count)}
      </div>
      {open && (
        <div class="panel">
          {open === "profile" ? (
            <ProfilePanel key={frame.conversation} frame={frame} moment={moment} ask={ask} />
          ) : open === "what_if" ? (
            <WhatIfPanel key={frame.conversation} frame={frame} ask={ask} />
          ) : !Detailed ? (
            <Requests
              frame={frame}
              chosen={moment.isPast ? moment.row : null}
              onChoose={onChoose}
              ask={ask}
            />
          ) : moment.details ? (
            <Detailed details={moment.details} />
          ) : (
            <p class="muted">{t(ask ? "wait.details" : "wait.no_kernel")}</p>
          )}
        </div>
      )}
    </div>
  );
}
