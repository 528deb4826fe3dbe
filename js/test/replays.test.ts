import { expect, test } from "vitest";
import {
  type Option,
  plotted,
  runnable,
  type Stop,
  settingOf,
  signedShare,
} from "../src/monitor/replays";
import { wordsFor } from "../src/shared/locale";

const words = wordsFor({
  locale: "en",
  labels: {
    "whatif.steps": "{n} steps",
    "whatif.steps.one": "1 step",
    "whatif.tokens": "{tokens} tokens",
    "whatif.setting_1h": "1 hour",
  },
});

test.each([
  [-0.618, "−62%"],
  [1.47, "+147%"],
  [-0.001, "−<1%"],
  [0, "0%"],
  [null, "—"],
])("a change of %s reads %s", (change, text) => {
  expect(signedShare(words, change)).toBe(text);
});

test.each([
  ["window", 1, "1 step"],
  ["window", 8, "8 steps"],
  ["clear", 25_000, "25,000 tokens"],
  ["lifetime", "1h", "1 hour"],
])("the setting of %s at %s reads %s", (kind, setting, text) => {
  expect(settingOf(words, { kind } as Option, { setting } as Stop)).toBe(text);
});

test("cost is drawn only if no stop changes context, so dragging never swaps the axis", () => {
  const option = (...all: Stop["costs"][]) =>
    ({ stops: all.map((costs) => ({ costs })) }) as Option;
  expect(plotted({ costs: [2] }, option([1], [3]))).toBe("costs");
  expect(plotted({ costs: [2] }, option([1], null))).toBe("curve");
  expect(plotted({ costs: null }, option([1]))).toBe("curve");
});

test("a line brings the import that it needs", () => {
  expect(runnable("monitor.replay(cache='1h')")).toBe("monitor.replay(cache='1h')");
  expect(runnable("runs.replay(policies.KeepAll())")).toBe(
    "from ctxwidget import policies\nruns.replay(policies.KeepAll())",
  );
});
