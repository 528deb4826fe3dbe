import { BeforeAfter, CodeLine, Stamp, Trend } from "../monitor/ReplayParts";
import type { Listing } from "../monitor/replays";
import { useWords } from "../shared/locale";

/** What would have helped all the runs together. It does not follow the filter. */
export function Suggestions({ listing }: { listing: Listing }) {
  const { t } = useWords();
  return (
    <div class="whatif whatif-listing">
      <div class="whatif-head small">
        <b>{t("whatif.all_runs")}</b>
        <Stamp />
        <span>{t("whatif.assumes")}</span>
      </div>
      {listing.remarks.map((remark) => (
        <p key={remark} class="muted">
          {remark}
        </p>
      ))}
      <ul>
        {listing.rows.map((row) => (
          <li key={row.code}>
            <p class="line">
              <span>
                {row.sentence}{" "}
                {row.is_lossless && <span class="badge">{t("whatif.is_lossless")}</span>}
              </span>
              <span class="end">
                <BeforeAfter before={listing} after={row} isComplete={listing.is_complete} />{" "}
                <Trend change={row.change} />
              </span>
            </p>
            <CodeLine code={row.code} />
          </li>
        ))}
      </ul>
    </div>
  );
}
