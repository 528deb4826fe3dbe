import { expect, test } from "vitest";
import { naturally } from "../src/compare/columns";
import { select } from "../src/compare/filter";
import type { Group, Run, Value } from "../src/compare/frame";
import { shortener } from "../src/compare/names";
import { toCsv } from "../src/shared/csv";

function run(name: string, params: Record<string, string> = {}): Run {
  const values = Object.entries(params).map(([key, text]): [string, Value] => [
    key,
    { kind: /^[\d-]/.test(text) ? "number" : "text", text, rank: 0 },
  ]);
  return { name, figures: { model: `m-${name[0]}` }, params: new Map(values) } as Run;
}

const runs = [
  run("a", { limit: "1000", heat: "0.0", plan: "keep", seed: "9007199254740993" }),
  run("b", { limit: "10000", heat: "1e-05", plan: "keep all", seed: "9007199254740992" }),
  run("c", { limit: "100000", heat: "-inf", plan: "Keep", "top k": "5" }),
  run("size=10/x"),
  run("size=100/x"),
  run("size=10.5/x"),
];
const groups = [runs.slice(0, 2), runs.slice(2)].map((each, id) => ({ id: `${id}`, runs: each }));
const chosen = (filter: string, ...hidden: string[]) =>
  select(runs, groups as Group[], filter, new Set(hidden));

test.each([
  ["limit=1000", "a"],
  ["limit = 1e4", "b"],
  ["LIMIT=100", ""],
  ["limit=", "a b c"],
  ["1000", "a"],
  ["heat=0.0", "a"],
  ["heat=0", "a"],
  ["heat=0.00001", "b"],
  ["heat=-inf", "c"],
  ["seed=9007199254740993", "a"],
  ["plan=keep", "a"],
  ["plan=KEEP", "a c"],
  ["plan=keep all", "b"],
  ['plan="keep all" limit=10000', "b"],
  ["plan='keep'", "a c"],
  ["top k=5", "c"],
  ["limit=1000 limit=100000", "a c"],
  ["limit=1000 plan=Keep", ""],
  ["kee", "a b c"],
  ["model=m-b", "b"],
  ["run=c", "c"],
  ["size=10", "size=10/x"],
  ["(=[", ""],
])("the filter %s", (filter, names) => {
  expect(
    chosen(filter)
      .members.map(({ run }) => run.name)
      .join(" "),
  ).toBe(names);
});

test("groups hold the runs that pass, and a hidden one stays to be shown again", () => {
  const { groups, members } = chosen("limit=10000", "0");
  expect([groups.map((group) => group.runs), members]).toEqual([[[runs[1]]], []]);
});

test("a key that no run has is named", () => {
  expect(chosen("limt=1000 size=7 limit=7").unknown).toEqual(["limt"]);
});

test("long names lose only what they share", () => {
  const shortened = (...names: string[]) => names.map(shortener(names));
  const tail = "retrieval-with-reranking-second-attempt";
  expect(shortened(`opus-${tail}-1`, `haiku-${tail}-1`, `opus-${tail}-2`, "base")).toEqual([
    "opus…1",
    "haiku…1",
    "opus…2",
    "base",
  ]);
  const reordered = [`x-${tail}-a-b`, `x-${tail}-b-a`, `y-${tail}-a-b`];
  expect(shortened(...reordered)).toEqual(reordered);
});

test("numbers within names go by size", () => {
  const names = ["p 0.85", "p 0.9", "p 2", "p 10"].map(naturally);
  expect(names.toSorted()).toEqual(names);
});

test("a CSV keeps every digit, and -inf is no formula", () => {
  expect(toCsv([[{ digits: "-9007199254740993" }, { digits: "-inf" }]])).toBe(
    `-9007199254740993,"'-inf"\r\n`,
  );
});
