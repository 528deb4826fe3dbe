/** The frames that `ctxwidget.teaching` composes. Python has worked out every figure in them. */

/** A label's key, and its values. */
export type Phrase = [key: string, values?: Record<string, string | number>];

export interface WireEvent {
  name: string;
  counts: Record<string, number>;
  effect: string;
}

export interface Column {
  role: "main" | "summary" | "subagent" | "other" | "compaction" | "cleared";
  title: Phrase;
  number: number | null;
  parts: [reread: number, fresh: number, reply: number, passes: number];
  height: number;
  cached: number;
  base: number;
  context: number | null;
  is_bound: boolean;
  capacity: number | null;
  fraction: number | null;
  held: number | null;
  moved: number | null;
  billed: number | null;
  added: number;
  cost: number | null;
  is_partly_priced: boolean;
  is_complete: boolean;
  ratio: string | null;
  story: Phrase;
  hidden: Phrase | null;
  wire: WireEvent[];
}

export interface Picture {
  view: "columns";
  columns: Column[];
  top: number;
  piled_top: number;
  advice: string[];
}

export interface WrongReading {
  verdict: "wrong" | "agrees" | "idle";
  cause: Phrase;
  tokens?: number;
  capacity?: number;
  fraction?: number;
  error?: Phrase;
}

export interface Lineup {
  title: Phrase;
  state: string;
  tokens: number | null;
  is_bound: boolean;
  capacity: number | null;
  fraction: number | null;
  readings: WrongReading[];
}

export interface Lineups {
  view: "wrong";
  mistakes: string[];
  stops: Lineup[];
  worst: (number | null)[];
  earlier: number;
  advice: string[];
}

export interface FigureCurve {
  name: "context" | "billed" | "cost";
  values: number[];
  baseline: number[];
  change: Phrase | null;
}

export interface Experiment {
  view: "playground";
  number: number;
  note: Phrase | null;
  steps: number;
  window: number;
  curves: FigureCurve[];
  baseline: Phrase | null;
  cut_short: Phrase | null;
  verdict: Phrase;
  picture: Picture;
}

export type Frame = Picture | Lineups | Experiment;
