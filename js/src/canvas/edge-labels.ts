import { BORDER, obtain } from "../layout/cells";
import { samplesOf } from "../layout/ink";
import type { PlacedBox, PlacedEdge, PlacedScope } from "../layout/scene";
import { type Measure, overlaps, type Rect, withCommas } from "../layout/sizes";
import type { Mark, Marks } from "../protocol";
import { badgeOf } from "./badges";

const LABEL_HEIGHT = 11;
const BORDER_GAP = 2;
const LEAVES = 6;
const STRIP_HEIGHT = 200;
/** Past this, keeping labels clear of lines takes too long to be worth it. */
const MOST_EDGES_AVOIDED = 60;

export interface EdgeLabel extends Rect {
  of: PlacedEdge;
  /** The edge's place in its scope. */
  position: number;
  text: string;
}

/** Rectangles by the strips that they cross, so that a label is compared with only those near it. */
class Obstacles {
  private readonly strips = new Map<number, Rect[]>();

  add(rect: Rect): void {
    for (const strip of this.stripsOf(rect)) strip.push(rect);
  }

  blocks(rect: Rect): boolean {
    return this.stripsOf(rect).some((strip) => strip.some((other) => overlaps(rect, other)));
  }

  private stripsOf({ y, height }: Rect): Rect[][] {
    const found = [];
    for (let i = Math.floor(y / STRIP_HEIGHT); i * STRIP_HEIGHT < y + height; i++) {
      found.push(obtain(this.strips, i, () => []));
    }
    return found;
  }
}

/** Puts each label on whichever side of its edge is free, and leaves out those that would cover or cross anything. */
export function fitLabels(placed: PlacedScope, marks: Marks, itemMarks: Mark[], measure: Measure): EdgeLabel[] {
  const trimmings = placed.boxes.flatMap((box, i) =>
    [...box.tags, badgeOf(box, itemMarks[i] ?? {}, measure)].flatMap((rect) =>
      rect ? { ...rect, x: box.x + rect.x, y: box.y + rect.y } : [],
    ),
  );
  const taken = new Obstacles();
  for (const rect of [placed.title, ...placed.boxes.map(withLeaves), ...placed.stubs, ...trimmings]) taken.add(rect);
  const lines = placed.edges.length > MOST_EDGES_AVOIDED ? [] : placed.edges.flatMap(samplesOf);
  const labelled = new Set<string>();
  return placed.edges.flatMap((of, i) => {
    const { edge } = of;
    const noun = edge.kind === "control" ? "controls" : "tensors";
    const text = edge.count > 1 ? `${withCommas(edge.count)} ${noun}` : marks.edge_labels?.[i];
    // An edge that crosses a border is labelled once, in the scope that holds both its ends.
    const crosses = edge.source === BORDER || edge.target === BORDER;
    if (!text || of.steps.length === 0 || crosses || labelled.has(edge.tensor + text)) return [];
    const free = placesFor(of, measure(text, "tag")).filter((rect) => isInside(rect, placed) && !taken.blocks(rect));
    const covered = (rect: Rect) => lines.filter(([x, y]) => overlaps(rect, { x, y, width: 1, height: 1 })).length;
    const [best] = free.map((rect) => ({ rect, cost: covered(rect) })).sort((a, b) => a.cost - b.cost);
    if (!best) return [];
    taken.add(best.rect);
    labelled.add(edge.tensor + text);
    return [{ of, position: i, text, ...best.rect }];
  });
}

function withLeaves({ x, y, width, height, item, inner }: PlacedBox): Rect {
  const leaves = item.kind === "stack" && !inner ? LEAVES : 0;
  return { x, y, width: width + leaves, height: height + leaves };
}

function isInside({ x, y, width, height }: Rect, scope: PlacedScope): boolean {
  return Math.min(x, y, scope.width - x - width, scope.height - y - height) >= BORDER_GAP;
}

function placesFor({ label: [x, y], sideways }: PlacedEdge, width: number): Rect[] {
  const at = (left: number, top: number) => ({ x: left, y: top, width, height: LABEL_HEIGHT });
  if (sideways) return [at(x - width / 2, y - 13), at(x - width / 2, y + 3)];
  return [y - 6, y - 11, y + 2].flatMap((top) => [at(x + 4, top), at(x - width - 4, top)]);
}
