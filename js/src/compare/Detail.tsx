import { useEffect, useRef } from "preact/hooks";
import { monitorView } from "../monitor/view";
import { useWords } from "../shared/locale";
import type { Link } from "../shared/widget";
import { type Choices, type Frame, own, type Run, settingsOf } from "./frame";

interface Props {
  frame: Frame;
  run: Run;
  link: Link<Choices>;
  /** The user opened it on this page, so it should come into sight. */
  isSought: boolean;
  onClose(): void;
}

/** One run, as its own monitor shows it. */
export function Detail({ frame, run, link, isSought, onClose }: Props) {
  const { t, count } = useWords();
  const ref = useRef<HTMLDivElement>(null);
  const detail = own(frame.details, run.name);
  const isLoaded = detail !== null;
  useEffect(() => {
    if (isSought)
      ref.current?.querySelector(isLoaded ? ".gauge" : "p")?.scrollIntoView({ block: "nearest" });
  }, [isSought, isLoaded]);
  const { inherited } = run.figures;
  return (
    <div class="runs-detail" ref={ref}>
      <p class="runs-caption">
        <b class="runs-name">{run.name}</b>
        <span class="clip muted">{settingsOf(run)}</span>
        <button type="button" class="outlined end" onClick={onClose}>
          {t("compare.close")}
        </button>
      </p>
      {inherited > 0 && (
        <p class="muted small">{t("compare.inherited", { tokens: count(inherited) })}</p>
      )}
      {detail ? (
        monitorView.draw(detail, {
          choices: { selected: link.choices._request },
          choose: ({ selected = null }) => link.choose({ _request: selected }),
          ask: link.ask,
        })
      ) : (
        <p class="runs-none muted">{t(link.ask ? "compare.waiting" : "compare.left_out")}</p>
      )}
    </div>
  );
}
