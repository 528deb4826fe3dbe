import { expect, test } from "vitest";
import { toCsv } from "../src/shared/csv";
import { formatsFor } from "../src/shared/format";
import { wordsFor } from "../src/shared/locale";
import { sorted } from "../src/shared/SortHeader";
import rounding from "./rounding.json";

const formats = formatsFor("en");

test("an unknown figure is a dash in every format", () => {
  expect(new Set(Object.values(formats).map((format) => format(null)))).toEqual(new Set(["—"]));
});

test.each([
  ["percent", 0, "0%"],
  ["percent", 0.0004, "<1%"],
  ["percent", 0.997, ">99%"],
  ["percent", 1.5, "150%"],
  ["money", 0.00001, "<$0.0001"],
  ["money", 0.01234, "$0.0123"],
  ["money", 1234.5, "$1,234.50"],
  ["short", 148_210, "148k"],
  ["short", 999_999, "1M"],
  ["signed", 1204, "+1,204"],
] as const)("%s of %d is %s", (format, value, text) => {
  expect(formats[format](value)).toBe(text);
});

// Python's formats are held to the same file.
test.each(rounding as ["money" | "short", number, boolean, string][])(
  "%s of %d, complete %s, is %s",
  (format, value, isComplete, text) => {
    expect(formats[format](value, isComplete)).toBe(text);
  },
);

test("an upper bound is never rounded down", () => {
  expect(formats.shortCeiling(271_001)).toBe("272k");
});

test("labels take figures, a singular, and a code that has no words", () => {
  const labels = { "count.x": "{n} of {what}", "count.x.one": "one" };
  const { t } = wordsFor({ locale: "en", labels });
  expect(t("count.x", { n: 1200, what: "{n}" })).toBe("1,200 of {n}");
  expect(t("count.x", { n: 1 })).toBe("one");
  expect(t("trigger.my.own")).toBe("my.own");
});

test("a spreadsheet gets text as text and numbers as numbers", () => {
  expect(toCsv([["=A1", " +1", 'a"b,c', -5, null]])).toBe(`"'=A1","' +1","a""b,c",-5,\r\n`);
});

test("unknown values sort last in either direction", () => {
  const sort = (descending: boolean) => sorted([2, null, 10], (each) => each, descending);
  expect([sort(false), sort(true)]).toEqual([
    [2, 10, null],
    [10, 2, null],
  ]);
});
