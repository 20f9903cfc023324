import { fitLabels } from "../src/canvas/edge-labels";
import { samplesOf } from "../src/layout/ink";
import type { PlacedScope } from "../src/layout/scene";
import { overlaps, type Rect } from "../src/layout/sizes";
import { measure } from "./scopes";

/** Boxes, tags, labels and titles that overlap or stick out of their scope, and edges that run through a title. */
export function faults(placed: PlacedScope): string[] {
  const { boxes, edges, stubs, title, width, height, scope } = placed;
  const labels = fitLabels(placed, { edge_labels: edges.map((_, i) => `?×28×28×${i}`) }, [], measure);
  const things: Array<Rect & { key: string }> = [
    ...boxes,
    ...boxes.flatMap((box) => box.tags.map((tag) => ({ ...tag, key: tag.label, x: box.x + tag.x, y: box.y + tag.y }))),
    ...stubs.map((stub) => ({ ...stub, key: `stub ${stub.label}` })),
    ...labels.map((label) => ({ ...label, key: `label ${label.text}` })),
    { ...title, key: "the title" },
  ];
  const isInside = (rect: Rect) =>
    Math.min(rect.x, rect.y, width - rect.x - rect.width, height - rect.y - rect.height) >= -0.01;
  const points = edges.flatMap(samplesOf).map(([x, y]) => ({ x, y, width: 0, height: 0 }));
  const own = [
    ...things.flatMap((thing, i) => [
      ...(isInside(thing) ? [] : [`${thing.key} sticks out`]),
      ...things.slice(i + 1).flatMap((other) => (overlaps(thing, other) ? `${thing.key} and ${other.key}` : [])),
    ]),
    ...(points.some((point) => overlaps(title, point)) ? ["an edge runs through the title"] : []),
    ...(points.every(isInside) ? [] : ["an edge leaves the scope"]),
  ];
  return [
    ...own.map((fault) => `${scope.path}: ${fault}`),
    ...boxes.flatMap((box) => (box.inner ? faults(box.inner) : [])),
  ];
}
