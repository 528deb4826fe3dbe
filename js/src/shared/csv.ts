/** `digits` spell a number that a double may not hold. */
export type Cell = string | number | boolean | null | { digits: string };

function field(cell: Cell): string {
  // A spreadsheet would take -inf for a formula.
  if (cell && typeof cell === "object")
    return /\d/.test(cell.digits) ? cell.digits : field(cell.digits);
  if (typeof cell !== "string") return String(cell ?? "");
  // A spreadsheet runs text that starts like a formula; an apostrophe keeps it text.
  const text = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(cell) ? `'${cell}` : cell;
  return `"${text.replaceAll('"', '""')}"`;
}

export const toCsv = (rows: Cell[][]) =>
  rows.map((row) => `${row.map(field).join(",")}\r\n`).join("");

export function downloadCsv(name: string, rows: Cell[][]): void {
  // Excel needs the byte order mark to read UTF-8.
  const file = new Blob(["\ufeff", toCsv(rows)], { type: "text/csv;charset=utf-8" });
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(file),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 1000);
}
