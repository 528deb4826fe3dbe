/** Sentences that more than one part of the view uses. */
import type { ComponentChild } from "preact";
import { floor } from "../shared/gaps";
import type { Words } from "../shared/locale";
import type { Drop, Figure } from "./frame";

const SLOT = "\u0000";

/** A label whose `{tool}` is set as code. The name stays a text node. */
export function withTool(words: Words, key: string, tool: string, values = {}): ComponentChild {
  const [before, after] = words.t(key, { ...values, tool: SLOT }).split(SLOT);
  return [before, <code key="tool">{tool}</code>, after];
}

export const partName = (words: Words, kind: string, tool: string | null) =>
  tool === null ? words.t(`part.${kind}`) : withTool(words, `part_of.${kind}`, tool);

/** "auto compaction, from 171k" */
export function dropCause({ t, short }: Words, { cause, trigger, before }: Drop): string {
  const name = t(`drop.${cause}`);
  const named = trigger
    ? t("drop.triggered", { cause: name, trigger: t(`trigger.${trigger}`) })
    : name;
  return before === undefined ? named : t("drop.from", { cause: named, tokens: short(before) });
}

export function dropSentence(words: Words, drop: Drop): string {
  const cause = dropCause(words, drop);
  if (drop.fell === undefined) return words.t("drop.reset", { cause });
  return words.t("drop.fell", { tokens: drop.fell, cause });
}

/** A cost that leaves a model out is a floor. */
export const costText = ({ money }: Pick<Words, "money">, cost: Figure, isPartial: boolean) =>
  `${isPartial && cost !== null ? "≥ " : ""}${money(cost, !isPartial)}`;

/** Where a gap makes it a floor too, that is said in words. */
export const billedCost = (words: Words, cost: Figure, isPartial: boolean, isComplete: boolean) =>
  isComplete ? costText(words, cost, isPartial) : floor(words, words.money(cost, false), false);

export const bounded = (text: string, isBound: boolean) => (isBound ? `≤ ${text}` : text);
