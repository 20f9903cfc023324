// The layered layout works with the flow running down: x is across it and y along it.

export const BORDER = -1;

export interface Block {
  width: number;
  height: number;
  /** Small enough not to count towards a full row. */
  minor?: boolean;
}

/** Blocks are in flow order, so a link to an earlier block closes a loop. */
export interface Link {
  from: number;
  to: number;
  fromGate: number;
  toGate: number;
  /** Where the link meets its block, from the block's left side. */
  fromOffset: number;
  toOffset: number;
  /** Links may share a trunk only if this is equal. */
  style: string;
}

/** A place in a row: a block, a gate in the border, or a point on a long link. */
export interface Cell {
  row: number;
  position: number;
  x: number;
  width: number;
  height: number;
  isBlock: boolean;
  above: Strand[];
  below: Strand[];
}

/** The part of a link between two neighbouring rows. */
export interface Strand {
  upper: Cell;
  lower: Cell;
  upperOffset: number;
  lowerOffset: number;
}

export interface Grid {
  /** The first and last hold only gates and the turns of loops. */
  rows: Cell[][];
  blocks: Cell[];
  entries: Map<number, Cell>;
  exits: Map<number, Cell>;
  /** For each link, its cells from source to target. */
  routes: Cell[][];
}

export function at<Item>(items: readonly Item[], index: number): Item {
  const item = items[index < 0 ? items.length + index : index];
  if (item === undefined) throw new RangeError(`No item ${index} among ${items.length}`);
  return item;
}

export function closesLoop(link: Link): boolean {
  return link.to !== BORDER && link.from >= link.to;
}

export function obtain<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key) as Value;
}

/** Gives every link a cell in each row that it passes. Links with a common end share those cells. */
export function buildGrid(blocks: Block[], links: Link[], ranks: number[]): Grid {
  const rows: Cell[][] = Array.from({ length: Math.max(0, ...ranks) + 3 }, () => []);
  const add = (row: number, block?: Block): Cell => {
    const [width, height] = [block?.width ?? 0, block?.height ?? 0];
    const cell = { row, position: 0, x: 0, width, height, isBlock: !!block, above: [], below: [] };
    at(rows, row).push(cell);
    return cell;
  };
  const cells = blocks.map((block, i) => add(at(ranks, i) + 1, block));
  const [entries, exits, trunks] = [new Map<number, Cell>(), new Map<number, Cell>(), new Map<string, Cell[]>()];

  const sourceKey = (link: Link) => `${link.from} ${link.fromGate} ${link.style}`;
  const fanOut = new Map<string, number>();
  for (const link of links) fanOut.set(sourceKey(link), (fanOut.get(sourceKey(link)) ?? 0) + 1);

  const routes = links.map((link) => {
    const source = link.from === BORDER ? obtain(entries, link.fromGate, () => add(0)) : at(cells, link.from);
    const target = link.to === BORDER ? obtain(exits, link.toGate, () => add(rows.length - 1)) : at(cells, link.to);
    if (closesLoop(link)) return loopRoute(link, source, target, add);
    const targetKey = `to ${link.to} ${link.to === BORDER ? link.toGate : link.toOffset} ${link.style}`;
    const trunk = obtain(trunks, (fanOut.get(sourceKey(link)) ?? 0) > 1 ? sourceKey(link) : targetKey, () => []);
    const route = [source];
    for (let row = source.row + 1; row < target.row; row++) {
      trunk[row] ??= add(row);
      route.push(at(trunk, row));
    }
    route.push(target);
    for (let i = 1; i < route.length; i++) {
      join(at(route, i - 1), at(route, i), i === 1 ? link.fromOffset : 0, i === route.length - 1 ? link.toOffset : 0);
    }
    return route;
  });
  return { rows, blocks: cells, entries, exits, routes };
}

/** Runs up beside both ends. The turns get cells too, which keep it next to them. */
function loopRoute(link: Link, source: Cell, target: Cell, add: (row: number) => Cell): Cell[] {
  const rising: Cell[] = [];
  for (let row = source.row; row >= target.row; row--) rising.push(add(row));
  for (let i = 1; i < rising.length; i++) join(at(rising, i), at(rising, i - 1), 0, 0);
  const [lowerTurn, upperTurn] = [add(source.row + 1), add(target.row - 1)];
  join(source, lowerTurn, link.fromOffset, 0);
  join(at(rising, 0), lowerTurn, 0, 0);
  join(upperTurn, target, 0, link.toOffset);
  join(upperTurn, at(rising, -1), 0, 0);
  return [source, ...rising, target];
}

function join(upper: Cell, lower: Cell, upperOffset: number, lowerOffset: number): void {
  for (const other of lower.above) {
    if (other.upper === upper && other.upperOffset === upperOffset && other.lowerOffset === lowerOffset) return;
  }
  const strand = { upper, lower, upperOffset, lowerOffset };
  upper.below.push(strand);
  lower.above.push(strand);
}
