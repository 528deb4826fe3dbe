/** What stands for a figure that is not known. It is never 0. */
export const DASH = "—";

type Format = (value: number | null) => string;
/** A figure that is not complete is a floor, and is rounded down. */
export type Rounded = (value: number | null, isComplete?: boolean) => string;

export interface Formats {
  /** 148,210 */
  count: Format;
  /** 148k, 1.24M */
  short: Rounded;
  /** The same for an upper bound, which is rounded up. */
  shortCeiling: Format;
  /** +1,204 */
  signed: Format;
  /** 74%, from a fraction */
  percent: Format;
  /** $2.41 */
  money: Rounded;
  /** $0.1400, so that a column of small sums lines up */
  fineMoney: Rounded;
  /** 14:03:27 or Dec 3, 14:03, from seconds since the epoch */
  clock(seconds: number | null, withDay?: boolean): string;
  /** 3 s ago, from a number of seconds */
  ago: Format;
}

const orDash =
  (format: (value: number, isComplete: boolean) => string): Rounded =>
  (value, isComplete = true) =>
    value === null ? DASH : format(value, isComplete);

const AGE_UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function formatsFor(locale: string): Formats {
  const numbers = (options: Intl.NumberFormatOptions) =>
    new Intl.NumberFormat("en", options).format;
  const rounded = (options: Intl.NumberFormatOptions) => {
    const [nearest, down] = [numbers(options), numbers({ ...options, roundingMode: "trunc" })];
    // Past ten places there is only the error of floating point, which must not tip a half.
    return (value: number, isComplete: boolean) =>
      (isComplete ? nearest : down)(Number(value.toFixed(10)));
  };
  // Windows are quoted in k and M in Chinese too.
  const compact = { notation: "compact", maximumSignificantDigits: 3 } as const;
  const [brief, ceiling] = [rounded(compact), numbers({ ...compact, roundingMode: "ceil" })];
  const whole = numbers({});
  const withSign = numbers({ signDisplay: "exceptZero" });
  const dollars = (digits: number) =>
    rounded({ style: "currency", currency: "USD", minimumFractionDigits: digits });
  const [cents, small] = [dollars(2), dollars(4)];
  const time = new Intl.DateTimeFormat(locale, { timeStyle: "medium", hourCycle: "h23" });
  const day = new Intl.DateTimeFormat(locale, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
  const relative = new Intl.RelativeTimeFormat(locale, { style: "short" });
  return {
    count: orDash(whole),
    short: orDash((value, isComplete) => brief(value, isComplete).replace("K", "k")),
    shortCeiling: orDash((value) => ceiling(value).replace("K", "k")),
    signed: orDash((value) => withSign(value).replace("-", "−")),
    percent: orDash((value) => {
      // A share that is neither none nor all never rounds to either.
      if (value > 0 && value < 0.005) return "<1%";
      return value >= 0.995 && value < 1 ? ">99%" : `${whole(Math.round(value * 100))}%`;
    }),
    money: orDash((value, isComplete) => {
      if (value > 0 && value < 0.00005 && isComplete) return "<$0.0001";
      return (value !== 0 && Math.abs(value) < 0.1 ? small : cents)(value, isComplete);
    }),
    fineMoney: orDash(small),
    clock: (seconds, withDay) =>
      seconds === null ? DASH : (withDay ? day : time).format(seconds * 1000),
    ago: orDash((seconds) => {
      const [unit, size] = AGE_UNITS.find(([, size]) => seconds >= size) ?? ["second", 1];
      return relative.format(-Math.floor(Math.max(seconds, 0) / size), unit);
    }),
  };
}

/** A fraction as a CSS length that stays inside its track. */
export const along = (fraction: number) => `${Math.min(Math.max(fraction, 0), 1) * 100}%`;
