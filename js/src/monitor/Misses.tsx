import { useWords } from "../shared/locale";
import { Table } from "../shared/Table";
import type { Details } from "./frame";

/** Requests that paid again for a prefix, by cause, each with what to do about it. */
export function Misses({ details: { misses } }: { details: Details }) {
  const { t, count, money } = useWords();
  if (misses.length === 0) return <p class="muted">{t("miss.none")}</p>;
  const headings = ["column.cause", "column.requests", "column.repaid", "column.extra_cost"];
  return (
    <Table label={t("panel.misses")} headings={headings.map((key) => t(key))}>
      {misses.map(([cause, requests, tokens, cost]) => (
        <tr key={cause}>
          <th scope="row" class="text cause">
            <b>{t(`miss.${cause}`)}</b> <span class="muted">{t(`remedy.${cause}`)}</span>
          </th>
          <td>{count(requests)}</td>
          <td>{count(tokens)}</td>
          <td>{money(cost)}</td>
        </tr>
      ))}
    </Table>
  );
}
