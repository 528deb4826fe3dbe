/** What the monitor missed: its notices, and the bills that are too low because of them. */
import { DASH } from "./format";
import { useWords, type Words } from "./locale";

/** A figure of a bill, which reads "at least" while there is a gap. */
export const floor = ({ t }: Pick<Words, "t">, figure: string, isComplete: boolean) =>
  isComplete || figure === DASH ? figure : t("bill.at_least", { figure });

/** The same where there is no room for words, as in a table. */
export const briefFloor = (figure: string, isComplete: boolean) =>
  isComplete || figure === DASH ? figure : `≥ ${figure}`;

export function Notices({ lines }: { lines: string[] }) {
  const { t } = useWords();
  if (lines.length === 0) return null;
  return (
    <ul class="notices small" aria-label={t("hint.title")}>
      {lines.map((line) => (
        <li key={line} class="advice">
          {line}
        </li>
      ))}
    </ul>
  );
}
