import { at, type Cell, type Strand } from "./cells";

const MOST_SWEEPS = 10;
const FRUITLESS_SWEEPS = 4;

/** A strand's end as a place in its row. The fraction keeps apart the gates of an open scope. */
const place = (cell: Cell, offset: number) => cell.position + (cell.width ? offset / cell.width : 0.5) * 0.98;
const upperPlace = (strand: Strand) => place(strand.upper, strand.upperOffset);
const lowerPlace = (strand: Strand) => place(strand.lower, strand.lowerOffset);

/** Sorts each row so that few strands cross. */
export function orderRows(rows: Cell[][]): void {
  startFromWalk(rows);
  let best = rows.map((row) => [...row]);
  let fewest = countCrossings(rows);
  let idle = 0;
  for (let sweep = 0, fruitless = 0; sweep < MOST_SWEEPS && fewest > 0 && fruitless < FRUITLESS_SWEEPS; sweep++) {
    const before = rows.flat();
    const downward = sweep % 2 === 1;
    for (const row of downward ? rows : rows.toReversed()) sortByNeighbours(row, downward);
    for (const row of rows) swapNeighbours(row);
    idle = rows.flat().every((cell, i) => before[i] === cell) ? idle + 1 : 0;
    if (idle === 2) break; // a sweep each way has moved nothing, so no later one will
    if (idle === 1) continue;
    const crossings = countCrossings(rows);
    fruitless = crossings < fewest ? 0 : fruitless + 1;
    if (crossings < fewest) [fewest, best] = [crossings, rows.map((row) => [...row])];
  }
  for (const [i, row] of best.entries()) rows[i] = renumber(row);
}

function renumber(row: Cell[]): Cell[] {
  for (const [position, cell] of row.entries()) cell.position = position;
  return row;
}

/** Numbers cells as a walk up from the results meets them, which draws any tree without crossings. */
function startFromWalk(rows: Cell[][]): void {
  // In a scope, weights go on the left, so that the flow comes in clear of the title.
  const side = ({ upper }: Strand) => (rows[0]?.length && upper.isBlock && upper.above.length === 0 ? 0 : 1);
  const met = new Map<Cell, number>();
  const results = rows.toReversed().flatMap((row) => row.filter((cell) => cell.below.length === 0));
  const waiting = results.reverse();
  for (let cell = waiting.pop(); cell; cell = waiting.pop()) {
    if (met.has(cell)) continue;
    met.set(cell, met.size);
    const inputs = cell.above.toSorted((a, b) => a.lowerOffset - b.lowerOffset || side(a) - side(b)).reverse();
    waiting.push(...inputs.map((strand) => strand.upper));
  }
  for (const row of rows) renumber(row.sort((a, b) => (met.get(a) ?? 0) - (met.get(b) ?? 0)));
}

function sortByNeighbours(row: Cell[], downward: boolean): void {
  const pulls = row.map((cell) => {
    const strands = downward ? cell.above : cell.below;
    let sum = 0;
    for (const strand of strands) sum += downward ? upperPlace(strand) : lowerPlace(strand);
    return { cell, mean: sum / strands.length };
  });
  const moving = pulls.filter(({ mean }) => !Number.isNaN(mean)).sort((a, b) => a.mean - b.mean);
  let next = 0;
  // A cell with no neighbour on that side keeps its place.
  for (const [i, { mean }] of pulls.entries()) if (!Number.isNaN(mean)) row[i] = at(moving, next++).cell;
  renumber(row);
}

function swapNeighbours(row: Cell[]): void {
  for (let i = 1; i < row.length; i++) {
    const [left, right] = [at(row, i - 1), at(row, i)];
    let gain = 0;
    for (const a of left.above) for (const b of right.above) gain += Math.sign(upperPlace(a) - upperPlace(b));
    for (const a of left.below) for (const b of right.below) gain += Math.sign(lowerPlace(a) - lowerPlace(b));
    if (gain > 0) [row[i - 1], row[i], left.position, right.position] = [right, left, i, i - 1];
  }
}

export function countCrossings(rows: Cell[][]): number {
  let crossings = 0;
  for (const row of rows) {
    const strands: Strand[] = [];
    for (const cell of row) strands.push(...cell.below);
    strands.sort((a, b) => upperPlace(a) - upperPlace(b) || lowerPlace(a) - lowerPlace(b));
    // An insertion sort by the lower end makes one move per crossing.
    const ends: number[] = [];
    for (const strand of strands) {
      const end = lowerPlace(strand);
      let slot = ends.length;
      for (; slot > 0 && at(ends, slot - 1) > end; slot--) ends[slot] = at(ends, slot - 1);
      ends[slot] = end;
      crossings += ends.length - 1 - slot;
    }
  }
  return crossings;
}
