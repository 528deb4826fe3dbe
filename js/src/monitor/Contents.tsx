import type { ComponentChildren } from "preact";
import { along } from "../shared/format";
import { useWords } from "../shared/locale";
import { colourOf, Swatch } from "../shared/Swatch";
import type { Details } from "./frame";
import { useShade } from "./layers";
import { partName } from "./phrases";

/** What fills the window, what the latest request changed, and the largest items. */
export function Contents({ details }: { details: Details }) {
  const words = useWords();
  const { t, count, percent, signed } = words;
  const shade = useShade();
  const { parts, other_parts, changes, largest } = details;
  if (parts.length === 0) return <p class="muted">{t("parts.none")}</p>;
  const widest = Math.max(...parts.map(([, , , share]) => share), other_parts?.[2] ?? 0);
  const share = (name: ComponentChildren, kind: string, tokens: number, fraction: number) => (
    <li>
      <span class="clip">{name}</span>
      <span>
        <i style={{ width: along(fraction / widest), background: colourOf(kind) }} />
      </span>
      <span class="muted">{count(tokens)}</span>
      <b>{percent(fraction)}</b>
    </li>
  );
  const item = (kind: string, tool: string | null, note: string | false, figure: string) => (
    <li class="pair">
      <span class="clip">
        <Swatch part={shade(kind, tool)} />
        {partName(words, kind, tool)} {note && <span class="muted">· {note}</span>}
      </span>
      {figure}
    </li>
  );
  return (
    <div class="contents small">
      <div>
        <p class="caption">{t(details.is_stated ? "parts.title_stated" : "parts.title")}</p>
        <ul class="shares">
          {parts.map(([kind, tool, tokens, fraction]) =>
            share(partName(words, kind, tool), shade(kind, tool), tokens, fraction),
          )}
          {other_parts &&
            share(
              t("parts.others", { n: other_parts[0] }),
              "unattributed",
              other_parts[1],
              other_parts[2],
            )}
        </ul>
      </div>
      <div>
        <p class="caption">{t("changes.title")}</p>
        <ul>
          {changes.map(([kind, tool, tokens, items]) =>
            item(kind, tool, items > 1 && `×${count(items)}`, signed(tokens)),
          )}
          {changes.length === 0 && <li class="muted">{t("changes.none")}</li>}
        </ul>
        <p class="caption">{t("largest.title")}</p>
        <ul>
          {largest.map(([kind, tool, tokens, since]) =>
            item(kind, tool, t("largest.since", { number: since }), count(tokens)),
          )}
        </ul>
      </div>
    </div>
  );
}
