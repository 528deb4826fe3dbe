import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { type Formats, formatsFor } from "./format";

export type Values = Record<string, string | number>;

/** What `ctxwidget.view.words.Words` sends: no label is in the bundle. */
export interface Language {
  locale: string;
  labels: Record<string, string>;
}

export interface Words extends Formats {
  locale: string;
  /** The label for a key. `key.one` is used when `n` is 1; a code with no label reads as itself. */
  t(key: string, values?: Values): string;
}

/** In a view that is not live, the label `key.at_rest` stands for `key`. */
export function wordsFor({ locale, labels }: Language, isAtRest = false): Words {
  const formats = formatsFor(locale);
  const t = (key: string, values: Values = {}) => {
    const label =
      (isAtRest && labels[`${key}.at_rest`]) ||
      (values.n === 1 && labels[`${key}.one`]) ||
      labels[key];
    if (label === undefined) return key.slice(key.indexOf(".") + 1);
    return label.replace(/\{(\w+)\}/g, (_, name: string) => {
      const value = values[name] ?? "";
      return typeof value === "number" ? formats.count(value) : value;
    });
  };
  return { ...formats, locale, t };
}

export const WordsContext = createContext(wordsFor({ locale: "en", labels: {} }));
export const useWords = () => useContext(WordsContext);
