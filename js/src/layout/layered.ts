import { at, type Block, BORDER, buildGrid, type Cell, closesLoop, type Grid, type Link, obtain } from "./cells";
import { placeAcross } from "./columns";
import { orderRows } from "./order";
import { assignRanks } from "./ranks";

export type Point = [x: number, y: number];

export interface Spacing {
  rowGap: number;
  /** The room for a title in the corner at the start. Links come in beside it. */
  title: Block;
  /** How much room a link's label needs on one side of it. */
  labelRoom: number;
  /** From the border to the contents: at the start of the flow, at its end, and on either side. */
  padding: { start: number; end: number; left: number; right: number };
  rowCapacity: number;
  least: Block;
}

export interface Route {
  start: Point;
  /** One point is a line, and three are a cubic curve. */
  steps: Point[][];
  /** A place for a label, near the source. */
  label: Point;
}

export interface Layered {
  width: number;
  height: number;
  corners: Point[];
  rows: number[];
  routes: Route[];
  entries: Map<number, number>;
  exits: Map<number, number>;
}

interface Band {
  top: number;
  bottom: number;
}

const MOST_EXTRA_GAP = 44;
const LEAST_BEND = 18;
const FAN_STEP = 11;
const TURN = 22;

/**
 * Lays out blocks in rows along the flow. Links run straight through rows and bend only between them, so they
 * never cross a block, however tall an open scope makes its row. `isFixed` blocks have gates of their own.
 */
export function layered(
  blocks: Block[],
  links: Link[],
  spacing: Spacing,
  isFixed: (block: number) => boolean,
): Layered {
  const ranks = assignRanks(blocks, links, spacing.rowCapacity);
  const grid = buildGrid(blocks, links, ranks);
  orderRows(grid.rows);
  placeAcross(grid.rows);

  const cells = grid.rows.flat();
  const { padding, least } = spacing;
  const left = cells.reduce((most, cell) => Math.min(most, cell.x), cells[0]?.x ?? 0);
  const used = cells.reduce((most, cell) => Math.max(most, cell.x + cell.width), left) - left;
  const snug = Math.max(least.width, used + padding.left + padding.right);
  const centring = (snug - used + padding.left - padding.right) / 2 - left;
  const shift = [...grid.entries.values()].reduce(
    (most, gate) => Math.max(most, spacing.title.width - gate.x),
    centring,
  );
  for (const cell of cells) cell.x += shift;

  const bands = stackRows(grid, spacing);
  const topOf = (cell: Cell) => {
    if (cell.row === 0) return 0;
    const { top, bottom } = at(bands, cell.row);
    // A source waits beside its consumer, and a result stays by its producer.
    const share = cell.below.length === 0 ? 0 : cell.above.length === 0 ? 1 : 0.5;
    return top + (bottom - top - cell.height) * share;
  };
  const [starts, ends] = [fanOut(links, grid.routes, isFixed, "from"), fanOut(links, grid.routes, isFixed, "to")];
  const routes = grid.routes.map((route, i) => {
    const [source, target] = [at(route, 0), at(route, -1)];
    const start: Point = [at(starts, i), topOf(source) + source.height];
    return (closesLoop(at(links, i)) ? loopRoute : forwardRoute)(route, bands, start, [at(ends, i), topOf(target)]);
  });
  const labelled = routes.filter((_, i) => at(links, i).from !== BORDER && at(links, i).to !== BORDER);
  const width = labelled.reduce(
    (most, { label: [x] }) => Math.max(most, x < spacing.labelRoom ? x + spacing.labelRoom : 0),
    Math.max(least.width, left + shift + used + padding.right),
  );
  const offsets = (gates: Map<number, Cell>) => new Map([...gates].map(([gate, cell]) => [gate, cell.x]));
  return {
    width,
    height: at(bands, -1).bottom,
    corners: grid.blocks.map((cell) => [cell.x, topOf(cell)]),
    rows: ranks,
    routes,
    entries: offsets(grid.entries),
    exits: offsets(grid.exits),
  };
}

function stackRows({ rows, entries, exits }: Grid, { rowGap, title, padding, least }: Spacing): Band[] {
  // What is no gate in the first or last row is the turn of a loop.
  const start = at(rows, 0).length > entries.size ? TURN : padding.start;
  const end = at(rows, -1).length > exits.size ? TURN : padding.end;
  const bands: Band[] = [];
  let y = 0;
  for (const [i, row] of rows.entries()) {
    const strands = row.flatMap((cell) => cell.above);
    const slant = strands.reduce(
      (most, s) => Math.max(most, Math.abs(s.upper.x + s.upperOffset - s.lower.x - s.lowerOffset)),
      0,
    );
    const gap = i === 0 ? 0 : i === 1 ? start : i === rows.length - 1 ? end : rowGap;
    y += Math.max(gap, slant > 1 ? LEAST_BEND : 0) + Math.min(MOST_EXTRA_GAP, slant / 14);
    if (i === rows.length - 1) y = Math.max(y, least.height);
    const top = y;
    y += row.reduce((most, cell) => Math.max(most, cell.height), i === 0 ? title.height : 0);
    bands.push({ top, bottom: y });
  }
  return bands;
}

/** The x of one end of each link. Links that meet a closed block spread out around the straightest of them. */
function fanOut(links: Link[], routes: Cell[][], isFixed: (block: number) => boolean, end: "from" | "to"): number[] {
  const outward = end === "from";
  const xs = links.map(
    (link, i) => at(at(routes, i), outward ? 0 : -1).x + (outward ? link.fromOffset : link.toOffset),
  );
  const fans = new Map<number, Map<string, { links: number[]; heading: number }>>();
  for (const [i, link] of links.entries()) {
    if (link[end] === BORDER || isFixed(link[end])) continue;
    const next = at(at(routes, i), outward ? 1 : -2);
    const heading = next.x + (next.isBlock ? (outward ? link.toOffset : link.fromOffset) : 0);
    const key = outward ? `${link.fromGate}` : next.isBlock ? `link ${i}` : `trunk ${next.row} ${next.position}`;
    const fan = obtain(fans, link[end], () => new Map());
    const prong = obtain(fan, key, () => ({ links: [], heading }));
    prong.links.push(i);
    if (Math.abs(heading - at(xs, i)) < Math.abs(prong.heading - at(xs, i))) prong.heading = heading;
  }
  for (const fan of fans.values()) {
    const prongs = [...fan.values()].sort((a, b) => a.heading - b.heading);
    const first = at(at(prongs, 0).links, 0);
    const [centre, reach] = [at(xs, first), outward ? at(links, first).fromOffset : at(links, first).toOffset];
    const straight = prongs.findIndex(({ heading }) => Math.abs(heading - centre) < 1);
    const middle = straight >= 0 ? straight : (prongs.length - 1) / 2;
    const step = Math.min(FAN_STEP, (reach * 0.6) / Math.max(middle, prongs.length - 1 - middle, 1));
    for (const [place, prong] of prongs.entries())
      for (const i of prong.links) xs[i] = centre + (place - middle) * step;
  }
  return xs;
}

function forwardRoute(cells: Cell[], bands: Band[], start: Point, end: Point): Route {
  const steps: Point[][] = [];
  let [x] = start;
  let label: Point | undefined;
  for (let i = 1; i < cells.length; i++) {
    const nextX = i === cells.length - 1 ? end[0] : at(cells, i).x;
    const isStraight = Math.abs(nextX - x) < 0.5;
    if (isStraight && label) continue;
    const [from, to] = [at(bands, at(cells, i - 1).row).bottom, at(bands, at(cells, i).row).top];
    const middle = (from + to) / 2;
    label ??= from - start[1] > TURN ? [x, start[1] + TURN / 2] : [(x + nextX) / 2, middle - 2];
    if (isStraight) continue;
    // The bend ends early, so that an arrowhead sits on a straight piece.
    const landing = i === cells.length - 1 ? Math.min(to, end[1] - 5) : to;
    steps.push([[x, from]], bend([x, middle], [nextX, middle - 4], [nextX, landing]));
    x = nextX;
  }
  return { start, steps: [...steps, [end]], label: label ?? start };
}

function loopRoute(cells: Cell[], bands: Band[], start: Point, end: Point): Route {
  const rising = cells.slice(1, -1);
  const [first, last] = [at(rising, 0), at(rising, -1)];
  const [bottom, top] = [at(bands, first.row).bottom, at(bands, last.row).top];
  const steps: Point[][] = [[[start[0], bottom]]];
  steps.push(bend([start[0], bottom + TURN], [first.x, bottom + TURN], [first.x, bottom]));
  for (let i = 1; i < rising.length; i++) {
    const [lower, upper] = [at(rising, i - 1), at(rising, i)];
    const [from, to] = [at(bands, lower.row).top, at(bands, upper.row).bottom];
    steps.push([[lower.x, from]], bend([lower.x, (from + to) / 2], [upper.x, (from + to) / 2], [upper.x, to]));
  }
  steps.push([[last.x, top]], bend([last.x, top - TURN], [end[0], top - TURN], [end[0], top - 5]), [end]);
  return { start, steps, label: [first.x, bottom] };
}

function bend(firstControl: Point, secondControl: Point, end: Point): Point[] {
  return [firstControl, secondControl, end];
}
