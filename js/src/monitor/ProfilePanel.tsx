import type { ComponentChild } from "preact";
import { useRef, useState } from "preact/hooks";
import { explained } from "../shared/floating";
import { briefFloor, floor } from "../shared/gaps";
import { useLatestAnswer } from "../shared/hooks";
import { useWords, type Words } from "../shared/locale";
import type { Ask } from "../shared/widget";
import { BandChart, hueOf } from "./BandChart";
import {
  type Holding,
  isLit,
  type Lit,
  type Profile,
  type ProfileColumn,
  type Share,
} from "./bands";
import { type Figure, type Frame, type FrameMoment, SEGMENTS } from "./frame";
import { billedCost, costText } from "./phrases";
import { useTrailing } from "./trailing";

/** A run in another thread waits while its profile is worked out. */
const REST_MILLISECONDS = 2000;

/** A smaller share is too thin to be seen, and needs no key. */
const LEAST_KEYED = 0.02;

interface Props {
  frame: Frame;
  moment: FrameMoment;
  ask: Ask | null;
}

/** Where the bill went. The last answer stays in view until the next one comes. */
export function ProfilePanel({ frame, moment, ask }: Props) {
  const { t } = useWords();
  const { billed_tokens, billed_requests, billed_cost } = frame.now.row;
  const news = useTrailing([billed_tokens, billed_requests, billed_cost].join(), REST_MILLISECONDS);
  const request = moment.isPast ? moment.row.number : null;
  const question = { type: "profile", conversation: frame.conversation, request, news };
  const [answer, isCurrent] = useLatestAnswer<Profile>(ask, question);
  const kept = useRef<Profile | null>(null);
  kept.current = answer ?? frame.profile ?? kept.current;
  if (kept.current) return <ProfileView profile={kept.current} />;
  const cause = !ask ? "profile.absent" : isCurrent ? "profile.failed" : "profile.waiting";
  return <p class="muted">{t(cause)}</p>;
}

function nameOf({ t }: Words, { kind, tool, label, items }: Holding, isGroup = items > 1): string {
  if (kind === "unattributed") return t("profile.unattributed");
  if (isGroup && kind !== "tools" && !(kind && tool)) return t("profile.items", { n: items });
  if (label && kind === "tool_result") return label;
  const name = label ?? tool;
  return name ? t(`${isGroup ? "part_of" : "item"}.${kind}`, { tool: name }) : t(`part.${kind}`);
}

function factsOf({ t, short }: Words, { tokens, first, last, versions }: Holding): string[] {
  return [
    t("profile.size", { tokens: short(tokens) }),
    first === last ? t("largest.since", { number: first }) : t("profile.life", { first, last }),
    ...(versions ? [t("profile.versions", { n: versions })] : []),
  ];
}

function columnText({ t, short }: Words, column: ProfileColumn): string {
  const [requests, first, last, segments, misses, cause] = column;
  return [
    requests > 1 ? t("hover.requests", { first, last }) : t("hover.request", { number: first }),
    misses > 0 &&
      (requests === 1
        ? t("hover.miss", { cause: t(`miss.${cause}`) })
        : t("count.misses", { n: misses })),
    ...SEGMENTS.map((name, at) => segments[at] && `${t(`part.${name}`)} ${short(segments[at])}`),
  ]
    .filter(Boolean)
    .join(" · ");
}

function ProfileView({ profile }: { profile: Profile }) {
  const words = useWords();
  const { t, short, percent } = words;
  const [pointed, setPointed] = useState<{ of: Profile; lit: Lit | null; column?: number }>();
  // In a newer profile the same place is another band.
  const { lit = null, column = -1 } = pointed?.of === profile ? pointed : {};
  const point = (lit: Lit | null, column?: number) => setPointed({ of: profile, lit, column });
  const { whole, columns, bands, dearest, repeats, is_complete, is_partly_priced } = profile;
  if (columns.length === 0) return <p class="muted">{t("profile.empty")}</p>;

  // A column of sums lines up only if all have as many digits.
  const isFine = [...dearest, ...repeats].some(({ paid }) => (paid.cost ?? 0) < 0.1);
  const money = (dollars: Figure, isWhole?: boolean) =>
    isFine && (dollars ?? 0) >= 0.1
      ? words.fineMoney(dollars, isWhole)
      : words.money(dollars, isWhole);
  const cost = (paid: Share) => costText({ money }, paid.cost, !is_complete || is_partly_priced);
  const tokens = (paid: Share) => briefFloor(short(paid.billed, is_complete), is_complete);
  const figures = (paid: Share) => (
    <>
      <b>{profile.is_by_cost ? cost(paid) : tokens(paid)}</b>
      <span class="muted">{percent(paid.share)}</span>
    </>
  );
  const shining = bands.filter((band, index) => isLit(lit, band, index));
  const row = (target: Lit, held: Holding, hue: string, mark: ComponentChild, facts: string[]) => (
    <li
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the focus lights its band
      tabIndex={0}
      data-hue={hue}
      data-lit={
        ("band" in target
          ? lit && "band" in lit && lit.band === target.band
          : shining[0]?.repeat === target.repeat) || undefined
      }
      onPointerEnter={() => point(target)}
      onPointerLeave={() => point(null)}
      onFocus={() => point(target)}
      onBlur={() => point(null)}
    >
      {mark}
      <span class="clip">
        {nameOf(words, held, false)}{" "}
        {held.call_id && !held.label && <span class="muted call">{held.call_id}</span>}
      </span>
      {figures(held.paid)}
      <span class="facts muted">{facts.join(" · ")}</span>
    </li>
  );
  const rest = (paid: Share | null, name: string, about?: string) =>
    paid && (
      <li key={name} class="remainder">
        <span class="clip muted" {...(about && explained(t(about)))}>
          {name}
        </span>
        {figures(paid)}
      </li>
    );

  const held = lit && ("band" in lit ? bands[lit.band]?.holding : repeats[lit.repeat]);
  const name = held && [nameOf(words, held), held.call_id].filter(Boolean).join(" · ");
  const isCopy = shining[0]?.repeat !== undefined;
  // What is not attributed is billed as one sum, which the list has.
  const paid = held && held.kind !== "unattributed" && held.paid;
  const facts = held && [
    ...(isCopy ? [t("profile.repeat")] : []),
    ...factsOf(words, held),
    ...(paid
      ? [
          t("profile.billed", { tokens: tokens(paid) }),
          ...(paid.cost === null ? [] : [cost(paid)]),
          t("profile.of_bill", { share: percent(paid.share) }),
        ]
      : []),
  ];
  const [misses, extra] = profile.misses;
  const under = columns[column];
  const total = floor(words, words.count(whole.billed), is_complete);
  const notes = [
    "profile.estimates",
    !profile.is_by_cost && "profile.by_tokens",
    !is_complete && "profile.gap",
    columns.some(([requests]) => requests > 1) && "profile.grouped",
  ];
  return (
    <div class="profile small">
      <p class="line whole">
        <b>{profile.is_by_cost ? billedCost(words, whole.cost, false, is_complete) : total}</b>
        <span class="muted">
          {t(profile.is_by_cost ? "profile.total" : "profile.as_of", {
            tokens: total,
            number: profile.as_of,
          })}
        </span>
        {misses > 0 && (
          <span class="end">
            <i class="swatch diamond" />
            {extra
              ? t("profile.missed", { n: misses, cost: costText(words, extra, is_partly_priced) })
              : t("count.misses", { n: misses })}
          </span>
        )}
      </p>
      {profile.unseen > 0 && <p class="advice">{t("profile.unseen", { n: profile.unseen })}</p>}
      <div class="drawing">
        <BandChart
          profile={profile}
          lit={lit}
          reading={facts ? [name, ...facts].join(", ") : t("profile.how")}
          onPoint={point}
        />
        <ul class="line rates muted" data-hue="plain">
          {SEGMENTS.map(
            (segment, at) =>
              columns.some(([, , , segments]) => segments[at]) && (
                <li key={segment}>
                  <i class={`swatch ${segment}`} />
                  {t(`part.${segment}`)}
                </li>
              ),
          )}
          {(profile.unattributed?.share ?? 0) >= LEAST_KEYED && (
            <li>
              <i class="swatch dotted cache_read" />
              {t("part.unattributed")}
            </li>
          )}
        </ul>
        <div class="readout">
          {facts && (
            <p>
              <b>{name}</b> <span class="muted">· {facts.join(" · ")}</span>
            </p>
          )}
          {under && <p class="muted">{columnText(words, under)}</p>}
          {!facts && !under && dearest.length > 0 && <p class="muted">{t("profile.how")}</p>}
        </div>
      </div>
      <div class="ledger">
        {dearest.length > 0 && <p class="caption">{t("profile.dearest")}</p>}
        <ul>
          {dearest.map((each, rank) => {
            const band = bands.findIndex((band) => band.rank === rank);
            const mark = <span class="rank">{rank + 1}</span>;
            return row({ band }, each, hueOf(bands[band] ?? {}), mark, factsOf(words, each));
          })}
          {profile.parts.map(([kind, tool, paid]) => {
            const part = tool === null ? t(`part.${kind}`) : t(`part_of.${kind}`, { tool });
            return rest(paid, t("profile.more", { part }));
          })}
          {rest(profile.smaller, t("profile.smaller"))}
          {rest(profile.unattributed, t("profile.unattributed"), "profile.about_unattributed")}
          {rest(profile.others, t("panel.others"), "profile.about_others")}
        </ul>
        {profile.repeated && repeats.length > 0 && (
          <ul>
            <li class="heading">
              <span class="caption" {...explained(t("profile.about_repeats"))}>
                {t("profile.repeats")}
              </span>
              {figures(profile.repeated)}
            </li>
            {repeats.map((each, repeat) =>
              row({ repeat }, each, "repeat", <i class="hatched" />, [
                t("profile.copies", { n: each.items }),
                ...factsOf(words, each),
              ]),
            )}
          </ul>
        )}
      </div>
      <p class="muted">{notes.map((key) => key && `${t(key)} `)}</p>
    </div>
  );
}
