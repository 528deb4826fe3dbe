export type Order = [column: string, descending: boolean];

type Sortable = string | number | null;

/** A sorted copy, with unknown values last in either direction. */
export function sorted<T>(items: T[], key: (item: T) => Sortable, descending: boolean): T[] {
  return items.toSorted((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (Number(a > b) - Number(a < b)) * (descending ? -1 : 1);
  });
}

interface Props {
  column: string;
  label: string;
  order: Order;
  onSort(order: Order): void;
  class?: string;
}

export function SortHeader({
  column,
  label,
  order: [current, descending],
  onSort,
  class: kind,
}: Props) {
  const active = column === current;
  const direction = descending ? "descending" : "ascending";
  return (
    <th scope="col" class={kind} aria-sort={active ? direction : undefined}>
      <button type="button" onClick={() => onSort([column, !(active && descending)])}>
        {label}
      </button>
    </th>
  );
}
