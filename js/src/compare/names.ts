const LONGEST_WHOLE = 32;
/** An ellipsis in place of less would save nothing. */
const SHORTEST_CUT = 8;

const wordsOf = (name: string): string[] => name.match(/[\p{L}\p{N}]+|[^\p{L}\p{N}]+/gu) ?? [];

/** Long names lose the stretches that they all share, wherever those are, and never become equal. */
export function shortener(all: string[]): (name: string) => string {
  const names = [...new Set(all)];
  const long = names.filter((name) => name.length > LONGEST_WHOLE);
  if (long.length < 2) return (name) => name;
  const shared = long
    .map(wordsOf)
    .reduce((common, words) => common.filter((word) => words.includes(word)));
  const shorten = (name: string) => {
    let [kept, stretch] = ["", ""];
    for (const word of [...wordsOf(name), ""]) {
      if (shared.includes(word)) stretch += word;
      else [kept, stretch] = [kept + (stretch.length < SHORTEST_CUT ? stretch : "…") + word, ""];
    }
    return kept === "…" ? name : kept;
  };
  const short = new Map(long.map((name) => [name, shorten(name)]));
  const shown = (name: string) => short.get(name) ?? name;
  return new Set(names.map(shown)).size === names.length ? shown : (name) => name;
}
