import { at, type Cell, type Strand } from "./cells";

const BLOCK_GAP = 18;
const BESIDE_BLOCK_GAP = 13;
const LINE_GAP = 8;
const MOST_PASSES = 60;
/** What comes in through the border is more likely the main flow than a weight beside it. */
const OUTSIDE_LINEAGE = 4;
const WIDE_BLOCK = 400;

/** Cells that are joined by dead straight strands, and so move as one. */
interface Column {
  x: number;
  /** The least distances to the columns on either side. */
  left: Array<[Column, number]>;
  right: Array<[Column, number]>;
  /** Where its other strands would have it, relative to the column at their far end. */
  pulls: Array<[Column, number]>;
}

interface Member {
  column: Column;
  shift: number;
}

/** Sets each cell's x, with the main flow and long edges straight, and the rest close to what they join. */
export function placeAcross(rows: Cell[][]): void {
  const members = joinColumns(rows);
  const member = (cell: Cell) => members.get(cell) as Member;
  for (const row of rows) {
    for (const [i, cell] of row.entries()) {
      const own = member(cell);
      if (i > 0) {
        const [before, other] = [at(row, i - 1), member(at(row, i - 1))];
        const distance = other.shift + before.width + gapBetween(before, cell) - own.shift;
        own.column.left.push([other.column, distance]);
        other.column.right.push([own.column, distance]);
      }
      for (const strand of cell.above) {
        const upper = member(strand.upper);
        const distance = upper.shift + stepOf(strand) - own.shift;
        if (upper.column === own.column) continue;
        own.column.pulls.push([upper.column, distance]);
        upper.column.pulls.push([own.column, -distance]);
      }
    }
  }
  relax(pack([...new Set([...members.values()].map(({ column }) => column))]));
  for (const [cell, { column, shift }] of members) cell.x = column.x + shift;
}

/**
 * How far to the right of its upper cell a strand would have its lower one. Wide blocks line up by their middles:
 * with straight strands between their gates, a chain of them would drift sideways like a staircase.
 */
function stepOf({ upper, lower, upperOffset, lowerOffset }: Strand): number {
  return Math.min(upper.width, lower.width) > WIDE_BLOCK ? (upper.width - lower.width) / 2 : upperOffset - lowerOffset;
}

function gapBetween(left: Cell, right: Cell): number {
  return left.isBlock && right.isBlock ? BLOCK_GAP : left.isBlock || right.isBlock ? BESIDE_BLOCK_GAP : LINE_GAP;
}

/** Straightens, between each two rows, the most telling strands that do not cross. */
function joinColumns(rows: Cell[][]): Map<Cell, Member> {
  const members = new Map<Cell, Member>();
  const lineage = new Map<Cell, number>();
  for (const row of rows) {
    const longest = (cell: Cell) => Math.max(0, ...cell.above.map(({ upper }) => lineage.get(upper) ?? 0));
    const own = (cell: Cell) => (cell.isBlock ? 1 : cell.row === 0 ? OUTSIDE_LINEAGE : 0);
    for (const cell of row) lineage.set(cell, longest(cell) + own(cell));
    const scored = row.flatMap((cell) => cell.above.map((strand) => ({ strand, score: scoreOf(strand, lineage) })));
    const straight: Strand[] = [];
    for (const { strand } of scored.sort((a, b) => b.score - a.score)) {
      const { upper, lower } = strand;
      const clashes = (other: Strand) =>
        (other.upper.position - upper.position) * (other.lower.position - lower.position) <= 0;
      if (straight.some(clashes)) continue;
      straight.push(strand);
      const { column, shift } = members.get(upper) as Member;
      members.set(lower, { column, shift: shift + stepOf(strand) });
    }
    for (const cell of row) {
      if (!members.has(cell)) members.set(cell, { column: { x: 0, left: [], right: [], pulls: [] }, shift: 0 });
    }
  }
  return members;
}

/** How far a cell is from the middle of the cells at one `end` of some strands, from 0 to 1. */
function offCentre(cell: Cell, strands: Strand[], end: "upper" | "lower"): number {
  let lean = 0;
  for (const strand of strands) lean += Math.sign(strand[end].position - cell.position);
  return Math.abs(lean) / strands.length;
}

function scoreOf(strand: Strand, lineage: Map<Cell, number>): number {
  const { upper, lower } = strand;
  const lineScore = !upper.isBlock && !lower.isBlock ? 8 : upper.isBlock && lower.isBlock ? 1 : 0;
  const mainFlow = (lineage.get(upper) ?? 0) / Math.max(1, lineage.get(lower) ?? 0);
  const goesOn = lower.below.length > 0 ? 1 : 0;
  const lean = offCentre(lower, upper.below, "lower") + offCentre(upper, lower.above, "upper");
  return lineScore + 4 * mainFlow + goesOn - lean;
}

/** Starts midway between packing all to the left and all to the right. Returns the columns from left to right. */
function pack(columns: Column[]): Column[] {
  const waiting = new Map(columns.map((column) => [column, column.left.length]));
  const ordered = columns.filter((column) => column.left.length === 0);
  for (const column of ordered) {
    for (const [other, distance] of column.right) {
      other.x = waiting.get(other) === other.left.length ? column.x + distance : Math.max(other.x, column.x + distance);
      waiting.set(other, (waiting.get(other) ?? 0) - 1);
      if (waiting.get(other) === 0) ordered.push(other);
    }
  }
  const furthest = ordered.reduce((most, column) => Math.max(most, column.x), 0);
  const rightmost = new Map<Column, number>();
  for (const column of ordered.toReversed()) {
    const limits = column.right.map(([other, distance]) => (rightmost.get(other) ?? 0) - distance);
    rightmost.set(column, Math.min(furthest, ...limits));
  }
  for (const column of ordered) column.x = (column.x + (rightmost.get(column) ?? 0)) / 2;
  return ordered;
}

function relax(columns: Column[]): void {
  const centre = columns.reduce((sum, column) => sum + column.x, 0) / columns.length;
  for (let pass = 0, moved = Infinity; pass < MOST_PASSES && moved > 0.5; pass++) {
    moved = 0;
    for (const column of columns.reverse()) {
      let x = column.pulls.length ? 0 : centre;
      for (const [other, distance] of column.pulls) x += (other.x + distance) / column.pulls.length;
      for (const [other, distance] of column.left) x = Math.max(x, other.x + distance);
      for (const [other, distance] of column.right) x = Math.min(x, other.x - distance);
      moved = Math.max(moved, Math.abs(x - column.x));
      column.x = x;
    }
  }
}
