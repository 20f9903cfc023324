import { at, BORDER } from "./cells";
import type { PlacedBox, PlacedEdge, PlacedScope } from "./scene";
import type { Rect } from "./sizes";

/** A box with its place in the whole picture. */
export interface LocatedBox extends Rect {
  box: PlacedBox;
  within: PlacedScope;
  position: number;
  parent: LocatedBox | null;
}

/** Every drawn box by its key, outer ones first. */
export type Atlas = Map<string, LocatedBox>;

export function atlasOf(root: PlacedScope): Atlas {
  const atlas: Atlas = new Map();
  const scopes: Array<[PlacedScope, LocatedBox | null]> = [[root, null]];
  for (const [within, parent] of scopes) {
    for (const [position, box] of within.boxes.entries()) {
      const [x, y] = [box.x + (parent?.x ?? 0), box.y + (parent?.y ?? 0)];
      const spot = { x, y, width: box.width, height: box.height, box, within, position, parent };
      atlas.set(box.key, spot);
      if (box.inner) scopes.push([box.inner, spot]);
    }
  }
  return atlas;
}

/** Follows a box's edges one way, through the borders of open scopes, to the closed boxes at their far ends. */
export function follow(
  atlas: Atlas,
  start: LocatedBox,
  way: "in" | "out",
): { edges: PlacedEdge[]; ends: LocatedBox[] } {
  const [near, far] = way === "out" ? (["source", "target"] as const) : (["target", "source"] as const);
  const [edges, ends]: [PlacedEdge[], LocatedBox[]] = [[], []];
  const legs = [{ within: start.within, parent: start.parent, item: start.position, gate: null as number | null }];
  for (const { within, parent, item, gate } of legs) {
    for (const placed of within.edges) {
      const { edge } = placed;
      if (edge[near] !== item || (gate !== null && edge[`${near}_gate`] !== gate)) continue;
      edges.push(placed);
      const nextGate = edge[`${far}_gate`];
      if (edge[far] === BORDER) {
        if (parent) legs.push({ within: parent.within, parent: parent.parent, item: parent.position, gate: nextGate });
        continue;
      }
      const next = atlas.get(at(within.boxes, edge[far]).key) as LocatedBox;
      const inner = next.box.inner;
      if (inner?.[way === "out" ? "entries" : "exits"].has(nextGate)) {
        legs.push({ within: inner, parent: next, item: BORDER, gate: nextGate });
      } else ends.push(next);
    }
  }
  return { edges, ends };
}
