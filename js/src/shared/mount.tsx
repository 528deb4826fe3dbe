import { type ComponentChild, render } from "preact";
import baseCss from "./base.css";
import { attachExplanations } from "./floating";
import { type Language, WordsContext, wordsFor } from "./locale";
import pageCss from "./page.css";
import { followTheme } from "./theme";
import tokensCss from "./tokens.css";

/** Why a view is not live, and the time of its figures in seconds since the epoch. */
export interface Rest {
  cause: "lost" | "gone" | "released";
  at: number;
}

export interface Mounted {
  draw(content: ComponentChild, rest?: Rest): void;
  remove(): void;
}

const styleOf = (textContent: string) =>
  Object.assign(document.createElement("style"), { textContent });

/** A themed, translated place to draw in, with a shadow root that keeps the notebook's CSS out. */
export function mount(parent: Element, css: string, language: Language): Mounted {
  const words = wordsFor(language);
  const restingWords = wordsFor(language, true);
  const host = Object.assign(document.createElement("div"), { className: "ctxwidget-live" });
  // Keys pressed in the widget are not notebook commands.
  host.dataset.lmSuppressShortcuts = "true";
  const root = Object.assign(document.createElement("div"), {
    className: "root",
    lang: words.locale,
  });
  const stage = document.createElement("div");
  root.append(stage, attachExplanations(root));
  // The notebook cannot see into the shadow root, and would take the focus back to its cell.
  root.addEventListener("keydown", (event) => event.stopPropagation());
  host.attachShadow({ mode: "open" }).append(styleOf(tokensCss + baseCss + css), root);
  if (!document.getElementById("ctxwidget-page-style")) {
    document.head.append(Object.assign(styleOf(pageCss), { id: "ctxwidget-page-style" }));
  }
  parent.append(host);
  const leaveTheme = followTheme(host, root);
  return {
    draw(content, rest) {
      host.toggleAttribute("data-at-rest", !!rest);
      render(
        <WordsContext.Provider value={rest ? restingWords : words}>
          {rest && (
            <p class="rest small" role="status">
              {words.t(`life.${rest.cause}`, { time: words.clock(rest.at, true) })}
            </p>
          )}
          {content}
        </WordsContext.Provider>,
        stage,
      );
    },
    remove() {
      render(null, stage);
      leaveTheme();
      host.remove();
    },
  };
}
