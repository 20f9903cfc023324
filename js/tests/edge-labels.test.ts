import { expect, test } from "vitest";
import { fitLabels } from "../src/canvas/edge-labels";
import { at } from "../src/layout/cells";
import { SceneBuilder } from "../src/layout/scene";
import { edge, measure, op } from "./scopes";

test("a label keeps off a long and nearly level edge", () => {
  const scope = { path: "", items: [op("a"), op("b")], edges: [edge(0, 1)] };
  const placed = new SceneBuilder(measure).build(scope, new Map(), true);
  const start: [number, number] = [1000, 200];
  const bend = [
    [1000, 230],
    [100, 226],
    [100, 260],
  ];
  Object.assign(at(placed.edges, 0), { start, steps: [bend], label: [550, 228] });
  const label = at(fitLabels({ ...placed, width: 1200, height: 400 }, { edge_labels: ["1×128"] }, [], measure), 0);
  // Beside its middle the edge stays between y = 226 and y = 231.
  const isLeft = label.x < 550;
  expect(label.y >= (isLeft ? 231 : 229) || label.y + label.height <= (isLeft ? 229 : 226)).toBe(true);
});

test("a chain of narrow ops has room for its shapes", () => {
  const scope = { path: "", items: [op("a"), op("b")], edges: [edge(0, 1)] };
  const placed = new SceneBuilder(measure).build(scope, new Map(), true);
  expect(fitLabels(placed, { edge_labels: ["?×28×28×32"] }, [], measure)).toHaveLength(1);
});
