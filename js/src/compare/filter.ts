/** Which runs are on view. Every chart, the table and the export read the one `Selection`. */
import type { Group, Member, Run, Value } from "./frame";

export interface Selection {
  /** The runs to draw, in the collection's order. */
  members: Member[];
  /** The groups that have a run which passes the filter, each with those runs alone. */
  groups: Group[];
  /** The names before "=" in the filter that no run has. */
  unknown: string[];
}

type Test = (run: Run) => boolean;

/** A hidden group keeps its place among `groups`, so that it can be shown again. */
export function select(
  runs: Run[],
  groups: Group[],
  filter: string,
  hidden: Set<string>,
): Selection {
  const { tests, unknown } = parse(filter, runs);
  const passing = groups
    .map((group) => ({
      ...group,
      runs: group.runs.filter((run) => tests.every((test) => test(run))),
    }))
    .filter((group) => group.runs.length > 0);
  const groupOf = new Map(passing.flatMap((group) => group.runs.map((run) => [run, group])));
  const members = runs.flatMap((run) => {
    const group = groupOf.get(run);
    return group && !hidden.has(group.id) ? [{ run, group }] : [];
  });
  return { members, groups: passing, unknown };
}

/** Values of one key are alternatives. All else must hold together. */
function parse(filter: string, runs: Run[]): { tests: Test[]; unknown: string[] } {
  const fields = runs.flatMap((run) => [...fieldsOf(run)]);
  const pairs = new Set(fields.map(([key, { text }]) => `${key}=${text}`.toLowerCase()));
  const [tests, unknown, wanted]: [Test[], string[], Map<string, Value[]>] = [[], [], new Map()];
  const keys = [...new Set(fields.map(([key]) => key))];
  for (const term of termsOf(filter, pairs)) {
    const [key] = narrowest(
      keys,
      (each) => term.startsWith(`${each}=`),
      (each) => term.toLowerCase().startsWith(`${each.toLowerCase()}=`),
    );
    if (key !== undefined) {
      const values = fields.flatMap(([name, value]) => (name === key ? [value] : []));
      const typed = term.slice(key.length + 1);
      // While the value is still to be typed, every run that has the key stays.
      wanted.set(key, [...(wanted.get(key) ?? []), ...(typed ? named(values, typed) : values)]);
    } else if (term.includes("=")) {
      // Folders of a sweep are often named so: "limit=1000/seed=1".
      const test: Test = ({ name }) => hasWhole(name, term);
      const key = term.slice(0, term.indexOf("="));
      tests.push(test);
      if (!runs.some(({ name }) => name.includes(`${key}=`))) unknown.push(key);
    } else tests.push((run) => [...fieldsOf(run).values()].some((value) => holds(value, term)));
  }
  for (const [key, values] of wanted) {
    const texts = new Set<string | undefined>(values.map(({ text }) => text));
    tests.push((run) => texts.has(fieldsOf(run).get(key)?.text));
  }
  return { tests, unknown };
}

/** What a filter can name. A parameter wins over a built-in of its name. */
function fieldsOf({ name, figures, folder, params }: Run): Map<string, Value> {
  const builtIn = Object.entries({ run: name, model: figures.model, folder }).flatMap(
    ([key, text]): [string, Value][] => (text ? [[key, { kind: "text", text, rank: null }]] : []),
  );
  return new Map([...builtIn, ...params]);
}

/** Spaces end a term, except within double quotes or within a `key=value` that some run has. */
function termsOf(filter: string, pairs: Set<string>): string[] {
  const quoted = filter.replace(/\s+=\s*/g, "=").match(/(?:"[^"]*"?|\S)+/g) ?? [];
  const words = quoted.map((word) => word.replaceAll('"', ""));
  const terms = [];
  while (words.length > 0) {
    let count = words.length;
    while (count > 1 && !pairs.has(words.slice(0, count).join(" ").toLowerCase())) count--;
    terms.push(words.splice(0, count).join(" "));
  }
  return terms;
}

/** What passes the first of the tests that anything passes. */
const narrowest = <T>(items: T[], ...tests: ((item: T) => boolean)[]): T[] =>
  tests.map((test) => items.filter(test)).find((found) => found.length > 0) ?? [];

/** Case counts only where it tells two values apart. */
const named = (values: Value[], typed: string) =>
  narrowest(
    values,
    (value) => value.text === typed || isNumber(value, typed),
    ({ text }) => text.toLowerCase() === typed.replace(/^'(.*)'$/, "$1").toLowerCase(),
  );

/** A lone word is part of a text, or a whole number. */
const holds = (value: Value, word: string) =>
  value.kind === "number"
    ? isNumber(value, word)
    : value.text.toLowerCase().includes(word.toLowerCase());

/** 0 is 0.0 and 1e-5 is 1e-05, but two integers that share a double are not one. */
function isNumber({ kind, text }: Value, typed: string): boolean {
  if (kind !== "number" || !typed.trim()) return false;
  const exactly = (digits: string) => (/^[+-]?\d+$/.test(digits) ? BigInt(digits) : Number(digits));
  const [a, b] = [exactly(text), exactly(typed)];
  return text === typed || (a <= b && a >= b);
}

function hasWhole(name: string, term: string): boolean {
  const literal = term.replace(
    /[^\p{L}\p{N}]/gu,
    (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`,
  );
  const end = term.endsWith("=") ? "" : "(?![\\p{L}\\p{N}]|\\.\\d)";
  return new RegExp(`(?<![\\p{L}\\p{N}])${literal}${end}`, "iu").test(name);
}
