/** The shapes that `ctxwidget.view.what_if` and `ctxwidget.view.suggestions` send. */
import type { Words } from "../shared/locale";

export type Curve = (number | null)[];
export type Figures = Record<"peak" | "billed" | "cost", number | null>;

/** One replay. `changes` are shares of the recorded figures. */
export interface Stop {
  setting: number | string | null;
  sentence: string;
  code: string;
  figures: Figures;
  changes: Figures;
  saving: number | null;
  margin: number | null;
  outgrown_at: number | null;
  outgrown_near: number | null;
  curve: Curve;
  costs: number[] | null;
}

export const GROUPS = ["lossless", "lossy", "policy"] as const;

export interface Option {
  kind: string;
  group: (typeof GROUPS)[number];
  stops: Stop[];
  start: number;
}

export interface WhatIf {
  as_of: number;
  numbers: number[];
  is_grouped: boolean;
  curve: Curve;
  costs: number[] | null;
  window: number | null;
  figures: Figures;
  is_complete: boolean;
  is_of_replay: boolean;
  options: Option[];
  doubts: string[];
}

/** The suggestions for many runs. */
export interface Listing {
  cost: number | null;
  billed: number;
  is_complete: boolean;
  rows: {
    sentence: string;
    code: string;
    is_lossless: boolean;
    cost: number | null;
    billed: number;
    change: number | null;
  }[];
  remarks: string[];
}

/** Context, unless no setting changes it: then the curves would be one, and cost is drawn. */
export const plotted = (run: Pick<WhatIf, "costs">, { stops }: Option) =>
  run.costs && stops.every(({ costs }) => costs) ? "costs" : "curve";

/** With the import that it needs, so that it runs as it is pasted. */
export const runnable = (code: string) =>
  code.includes("(policies.") ? `from ctxwidget import policies\n${code}` : code;

export const trendOf = (change: number | null) => (!change ? "same" : change > 0 ? "more" : "less");

/** −62% */
export const signedShare = ({ percent }: Words, change: number | null) =>
  change ? `${change > 0 ? "+" : "−"}${percent(Math.abs(change))}` : percent(change);

export function settingOf({ t, count }: Words, { kind }: Option, { setting }: Stop): string {
  if (typeof setting !== "number") return t(`whatif.setting_${setting}`);
  return kind === "window"
    ? t("whatif.steps", { n: setting })
    : t("whatif.tokens", { tokens: count(setting) });
}
