import { explained } from "../shared/floating";
import { briefFloor } from "../shared/gaps";
import { useWords } from "../shared/locale";
import { Table } from "../shared/Table";
import { Bar } from "./Bar";
import type { ConversationRow, Details } from "./frame";
import { bounded, costText } from "./phrases";

const DEEPEST_INDENT = 6;

/** Subagents as a tree, then side conversations, each against its own window. */
export function Agents({ details: { agents, agent_count } }: { details: Details }) {
  const { t } = useWords();
  if (agents.length === 0) return <p class="muted">{t("agents.none")}</p>;
  const hasReturns = agents.some((each) => each.handed_back !== null);
  const heading = (key: string, kind?: string) => (
    <th key={key} scope="col" class={kind}>
      <span {...explained(t(`about_column.${key}`))}>{t(`column.${key}`)}</span>
    </th>
  );
  const headings = [
    t("column.name"),
    heading("state", "text"),
    heading("window", "text"),
    heading("peak"),
    heading("processed"),
    t("bill.cost"),
    hasReturns && heading("handed_back"),
  ];
  return (
    <>
      <Table label={t("panel.agents")} headings={headings}>
        {agents.map((agent) => (
          <AgentRow key={agent.name} agent={agent} hasReturns={hasReturns} />
        ))}
      </Table>
      {agent_count > agents.length && (
        <p class="small muted footnote">
          {t("agents.more", { shown: agents.length, n: agent_count })}
        </p>
      )}
    </>
  );
}

function AgentRow({ agent, hasReturns }: { agent: ConversationRow; hasReturns: boolean }) {
  const words = useWords();
  const { t, count, short, percent } = words;
  const { name, state, tokens, capacity, fraction, is_bound, handed_back, returned } = agent;
  const indent = { paddingLeft: `${Math.min(agent.depth, DEEPEST_INDENT) * 14}px` };
  const isStated = agent.is_subagent && !agent.is_guessed;
  const about = [
    name,
    isStated && t("agents.stated"),
    agent.model,
    t("count.requests", { n: agent.requests }),
  ];
  return (
    <tr>
      <th scope="row" class="text">
        <span
          class={`clip name ${agent.is_subagent ? "branch" : ""}`}
          style={indent}
          title={about.filter(Boolean).join("\n")}
        >
          {name}
        </span>
      </th>
      <td class="text">
        <span class="status" data-state={state}>
          <i class="dot" />
          {t(`state.${state}`)}
        </span>
        {agent.is_guessed && (
          <span class="caveat" {...explained(t("agents.about_guessed"))}>
            {t("agents.guessed")}
          </span>
        )}
      </td>
      <td class="text fullness">
        <div data-level={agent.level}>
          <Bar
            label={name}
            tokens={tokens}
            capacity={capacity}
            fraction={fraction}
            isBound={is_bound}
            state={state}
          />
          <b>{percent(fraction)}</b>
          <span class="muted">
            {bounded((is_bound ? words.shortCeiling : short)(tokens), is_bound)} / {short(capacity)}
          </span>
        </div>
      </td>
      <td>{count(agent.peak)}</td>
      <td>{briefFloor(count(agent.billed), agent.is_complete)}</td>
      <td>
        {costText(
          { money: words.fineMoney },
          agent.cost,
          agent.is_partly_priced || !agent.is_complete,
        )}
      </td>
      {hasReturns && (
        <td>
          {count(handed_back)}
          {returned !== null && <span class="muted"> · {percent(returned)}</span>}
        </td>
      )}
    </tr>
  );
}
