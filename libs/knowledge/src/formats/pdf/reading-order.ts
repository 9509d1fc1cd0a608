/** A stretch of text on one line. `y` is its baseline and grows down the page. */
export interface Fragment {
  text: string;
  left: number;
  right: number;
  y: number;
  size: number;
}

/** Fragments side by side, from the left. */
export type Row = Fragment[];

/** In font sizes. A wider gap parts table cells or columns; a narrower one than `WORD_GAP` is only kerning. */
const CELL_GAP = 1;
const WORD_GAP = 0.12;
/** In font sizes. Columns of prose have lines at least this long, which the cells of a table rarely do. */
const PROSE_WIDTH = 9;
const MAX_COLUMN_DEPTH = 4;

const onOneLine = (one: Fragment, other: Fragment): boolean =>
  Math.abs(one.y - other.y) < Math.max(one.size, other.size) / 2;

/** Joins each fragment to the one before it, where it carries straight on. */
export function joinNeighbours(fragments: Fragment[]): Fragment[] {
  const joined: Fragment[] = [];
  for (const next of fragments) {
    const last = joined.at(-1);
    const gap = last ? (next.left - last.right) / Math.max(last.size, next.size) : Infinity;
    // Some writers make bold by printing twice.
    if (
      last &&
      onOneLine(last, next) &&
      last.text.endsWith(next.text) &&
      Math.abs(next.right - last.right) < next.size / 10
    )
      continue;
    if (last && onOneLine(last, next) && gap > -1 && gap < CELL_GAP) {
      if (next.text.length > last.text.length) Object.assign(last, { y: next.y, size: next.size });
      last.text += gap > WORD_GAP ? ` ${next.text}` : next.text;
      last.right = Math.max(last.right, next.right);
    } else joined.push({ ...next });
  }
  return joined;
}

function rowsOf(fragments: Fragment[]): Row[] {
  const rows: Row[] = [];
  for (const fragment of fragments.toSorted((one, other) => one.y - other.y)) {
    const row = rows.at(-1);
    if (row && onOneLine(row[0]!, fragment)) row.push(fragment);
    else rows.push([fragment]);
  }
  return rows.map((row) => row.sort((one, other) => one.left - other.left));
}

export const isProse = ({ left, right, size }: Fragment): boolean => right - left >= size * PROSE_WIDTH;

/** Runs of rows that either all cross `gutter` or all leave it clear. */
function bandsOf(rows: Row[], gutter: number): Row[][] {
  const bands: Row[][] = [];
  let crossedBefore: boolean | undefined;
  for (const row of rows) {
    const crosses = row.some(({ left, right }) => left < gutter && right > gutter);
    if (crosses === crossedBefore) bands.at(-1)!.push(row);
    else bands.push([row]);
    crossedBefore = crosses;
  }
  return bands;
}

/** A band's two columns, if both sides of the gutter read as prose. */
function columnsOf(band: Row[], gutter: number): Fragment[][] | undefined {
  const fragments = band.flat();
  const sides = [fragments.filter(({ right }) => right <= gutter), fragments.filter(({ left }) => left >= gutter)];
  const counts = sides.map((side) => side.filter(isProse).length);
  const isClear = sides[0]!.length + sides[1]!.length === fragments.length;
  const mostlyProse = counts.every((count, at) => count >= 2 && count >= sides[at]!.length / 2);
  return isClear && (mostlyProse || Math.min(...counts) >= 10) ? sides : undefined;
}

/** The page's rows in regions, in the order a person reads them, whatever order they were drawn in. */
export function readingOrder(fragments: Fragment[], depth = 0): Row[][] {
  const rows = rowsOf(fragments);
  const edges = depth < MAX_COLUMN_DEPTH ? fragments.filter(isProse).map(({ left }) => Math.floor(left) - 1) : [];
  let best = { gutter: 0, rowsInColumns: 0 };
  for (const gutter of [...new Set(edges)].sort((one, other) => one - other)) {
    const rowsInColumns = bandsOf(rows, gutter)
      .filter((band) => columnsOf(band, gutter))
      .flat().length;
    if (rowsInColumns > best.rowsInColumns) best = { gutter, rowsInColumns };
  }
  if (best.rowsInColumns === 0) return [rows.map(joinNeighbours)];

  const parts: Fragment[][] = [];
  let fullWidth: Fragment[] | undefined;
  for (const band of bandsOf(rows, best.gutter)) {
    const columns = columnsOf(band, best.gutter);
    if (columns) {
      parts.push(...columns);
      fullWidth = undefined;
    } else if (fullWidth) fullWidth.push(...band.flat());
    else parts.push((fullWidth = band.flat()));
  }
  return parts.flatMap((part) => readingOrder(part, depth + 1));
}
