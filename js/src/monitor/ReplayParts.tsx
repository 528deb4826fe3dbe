/** What the panel "What if" and the list of suggestions for many runs both show. */
import { useRef, useState } from "preact/hooks";
import { briefFloor } from "../shared/gaps";
import { useWords } from "../shared/locale";
import { runnable, signedShare, trendOf } from "./replays";

export const Stamp = () => <b class="whatif-stamp">{useWords().t("whatif.simulated")}</b>;

export function Trend({ change }: { change: number | null }) {
  const words = useWords();
  if (change === null) return null;
  return (
    <b class="whatif-trend" data-trend={trendOf(change)}>
      {signedShare(words, change)}
    </b>
  );
}

type Bill = { cost: number | null; billed: number | null };

/** The cost before and after, or the tokens where there is no price. */
export function BeforeAfter(props: { before: Bill; after: Bill; isComplete: boolean }) {
  const { before, after, isComplete } = props;
  const { t, money, short } = useWords();
  const isPriced = after.cost !== null;
  const spell = ({ cost, billed }: Bill) =>
    briefFloor(isPriced ? money(cost, isComplete) : short(billed, isComplete), isComplete);
  return (
    <span class="whatif-pair">
      <span class="muted">{spell(before)} → </span>
      {isPriced ? spell(after) : t("whatif.tokens", { tokens: spell(after) })}
    </span>
  );
}

export function CodeLine({ code }: { code: string }) {
  const { t } = useWords();
  const text = useRef<HTMLElement>(null);
  const [last, setLast] = useState<{ code: string; label: string }>();
  const copy = async () => {
    let isCopied = true;
    try {
      await navigator.clipboard.writeText(runnable(code));
    } catch {
      // A page served over plain HTTP has no clipboard API, and a frame may be denied it.
      if (text.current) getSelection()?.selectAllChildren(text.current);
      isCopied = document.execCommand("copy");
    }
    setLast({ code, label: isCopied ? "whatif.copied" : "whatif.copy_by_hand" });
  };
  return (
    <div class="whatif-code">
      <code ref={text}>
        {runnable(code)
          .split(/(?<=\()/)
          .map((part) => [part, <wbr key={part} />])}
      </code>
      <button type="button" class="outlined" aria-live="polite" onClick={copy}>
        {t(last?.code === code ? last.label : "whatif.copy")}
      </button>
    </div>
  );
}
