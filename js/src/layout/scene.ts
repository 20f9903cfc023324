import type { Edge, Item, Scope } from "../protocol";
import { at, type Block, BORDER, type Link } from "./cells";
import { type Course, spell } from "./ink";
import { boxKey } from "./keys";
import { layered, type Point, type Route, type Spacing } from "./layered";
import {
  type Face,
  faceOf,
  HEADER_HEIGHT,
  type Measure,
  type PlacedTag,
  placeTags,
  type Rect,
  TITLE_GAP,
} from "./sizes";
import { cutAtHubs, type PlacedStub } from "./stubs";

/** Shapes arrive after the layout, so it leaves room for one such as ?×224×224×32. */
const LABEL_ROOM = 88;

export interface PlacedBox extends Rect {
  key: string;
  item: Item;
  face: Face;
  row: number;
  tags: PlacedTag[];
  inner: PlacedScope | null;
}

/** It has no steps if it is drawn as a stub. */
export interface PlacedEdge extends Course {
  edge: Edge;
  /** Empty if the edge goes on through a border. */
  head: string;
  label: Point;
  /** It runs from left to right, so its label goes above it. */
  sideways: boolean;
}

/** Positions are relative to the scope's own corner, so a layout holds wherever the scope goes. */
export interface PlacedScope {
  scope: Scope;
  width: number;
  height: number;
  boxes: PlacedBox[];
  edges: PlacedEdge[];
  stubs: PlacedStub[];
  /** Where its own name is written. */
  title: Rect;
  entries: Map<number, number>;
  exits: Map<number, number>;
}

/** Lays out open scopes from the inside out. Only those whose contents changed are laid out again. */
export class SceneBuilder {
  private readonly known = new WeakMap<Scope, { down: boolean; placed: PlacedScope }>();

  constructor(private readonly measure: Measure) {}

  build(scope: Scope, open: Map<string, Scope>, down: boolean, face?: Face): PlacedScope {
    const inners = scope.items.map((item) => {
      const inner = item.scope === null ? undefined : open.get(item.scope);
      return inner ? this.build(inner, open, down, faceOf(item, this.measure)) : null;
    });
    const known = this.known.get(scope);
    const holds = known?.down === down && known.placed.boxes.every((box, i) => box.inner === inners[i]);
    if (holds) return known.placed;
    const placed = placeScope(scope, inners, down, this.measure, face);
    this.known.set(scope, { down, placed });
    return placed;
  }
}

function spacingFor(count: number, down: boolean, face?: Face): Spacing {
  const title = face?.titleWidth ?? 0;
  const rowCapacity = Math.max(5, Math.ceil(Math.sqrt(count) * 1.2));
  return down
    ? {
        rowGap: 27,
        title: { width: title, height: HEADER_HEIGHT },
        labelRoom: LABEL_ROOM,
        padding: { start: 8, end: 14, left: 12, right: 12 },
        rowCapacity,
        least: { width: title, height: 0 },
      }
    : {
        rowGap: 62,
        title: { width: 0, height: 0 },
        labelRoom: 0,
        padding: { start: 20, end: 18, left: HEADER_HEIGHT + 4, right: 12 },
        rowCapacity: rowCapacity * 2,
        least: { width: 0, height: title },
      };
}

function placeScope(scope: Scope, inners: Array<PlacedScope | null>, down: boolean, measure: Measure, own?: Face) {
  const turn = ([x, y]: Point): Point => (down ? [x, y] : [y, x]);
  const { stubs, beside, ends, order } = cutAtHubs(scope, (item) => inners[item] !== null, measure);
  const boxes = scope.items.map((item, i): PlacedBox => {
    const [face, inner] = [faceOf(item, measure), inners[i] ?? null];
    const { width, height } = inner ?? face;
    const tags = inner ? [] : placeTags(item, beside.get(i) ?? [], face, down, measure);
    return { key: boxKey(item), item, face, inner, tags, width, height, x: 0, y: 0, row: 0 };
  });
  const shapes: Array<PlacedBox | PlacedStub> = [...boxes, ...stubs];
  const rankOf = new Map(order.map((shape, i) => [shape, i]));

  const blocks = order.map((shape): Block => {
    const [width, height] = turn(footprint(at(shapes, shape)));
    return { width, height, minor: shape >= boxes.length };
  });
  const gateOf = (shape: number, side: "entries" | "exits", gate: number) =>
    shape === BORDER ? 0 : boxes[shape]?.inner?.[side].get(gate);
  const middleOf = (shape: number) => turn([at(shapes, shape).width, at(shapes, shape).height])[0] / 2;
  const routed = [...ends];
  const links = routed.map(([edge, [from, to]]): Link => {
    return {
      from: rankOf.get(from) ?? BORDER,
      to: rankOf.get(to) ?? BORDER,
      fromGate: edge.source_gate,
      toGate: edge.target_gate,
      fromOffset: gateOf(from, "exits", edge.source_gate) ?? middleOf(from),
      toOffset: gateOf(to, "entries", edge.target_gate) ?? middleOf(to),
      style: edge.kind,
    };
  });

  const result = layered(blocks, links, spacingFor(boxes.length, down, own), (i) => !!boxes[at(order, i)]?.inner);
  for (const [i, shape] of order.entries()) {
    const [x, y] = turn(at(result.corners, i));
    Object.assign(at(shapes, shape), { x, y, row: at(result.rows, i) });
  }
  const routes = new Map(routed.map(([edge], i) => [edge, at(result.routes, i)]));
  const edges = scope.edges.map((edge): PlacedEdge => {
    const [route, [from, to] = [BORDER, BORDER]] = [routes.get(edge), ends.get(edge)];
    if (!route) return { edge, start: [0, 0], steps: [], head: "", label: [0, 0], sideways: !down };
    const source = from === BORDER ? null : at(shapes, from);
    // Tags can make a block longer than its box, and the edge must still touch the box.
    if (source) route.start[1] = turn([source.x + source.width, source.y + source.height])[1];
    const stops = gateOf(to, "entries", edge.target_gate) === undefined;
    const head = stops ? headOf(route, turn) : "";
    const steps = route.steps.map((step) => step.map(turn));
    return { edge, start: turn(route.start), steps, head, label: turn(route.label), sideways: !down };
  });
  const [width, height] = turn([result.width, result.height]);
  const title = { x: 0, y: 0, width: own ? own.titleWidth - TITLE_GAP : 0, height: HEADER_HEIGHT };
  return { scope, width, height, boxes, edges, stubs, title, entries: result.entries, exits: result.exits };
}

/** The width and height of a shape with its tags. */
export function footprint(shape: PlacedBox | PlacedStub): Point {
  const tags = "tags" in shape ? shape.tags : [];
  return [
    Math.max(shape.width, ...tags.map((tag) => tag.x + tag.width)),
    Math.max(shape.height, ...tags.map((tag) => tag.y + tag.height)),
  ];
}

function headOf({ steps }: Route, turn: (point: Point) => Point): string {
  const [x, y] = at(at(steps, -1), 0);
  const corners: Point[] = [
    [x, y],
    [x - 3.2, y - 6],
    [x + 3.2, y - 6],
  ];
  return `M${spell(corners.map(turn))}z`;
}
