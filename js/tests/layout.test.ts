import { describe, expect, test } from "vitest";
import { atlasOf, follow, type LocatedBox } from "../src/layout/atlas";
import { at, BORDER } from "../src/layout/cells";
import { type Course, samplesOf } from "../src/layout/ink";
import { type PlacedScope, SceneBuilder } from "../src/layout/scene";
import { elide, overlaps, type Rect } from "../src/layout/sizes";
import type { Scope } from "../src/protocol";
import { faults } from "./faults";
import { edge, measure, op, randomScope } from "./scopes";

const lay = (scope: Scope, down = true, open: Scope[] = []) =>
  new SceneBuilder(measure).build(scope, new Map(open.map((each) => [each.path, each])), down);

const inset = ({ x, y, width, height }: Rect) => ({ x: x + 0.1, y: y + 0.1, width: width - 0.2, height: height - 0.2 });

const ends = ({ start, steps }: Course) => [...start, ...at(at(steps, -1), -1)];

describe.each([true, false])("with the flow running down: %s", (down) => {
  const scenes = Array.from({ length: 30 }, (_, seed) => lay(randomScope(seed, 3 + seed * 2, 8, seed % 2 > 0), down));

  test("boxes stay inside their scope and never overlap", () => {
    for (const { boxes, width, height } of scenes) {
      for (const [i, box] of boxes.entries()) {
        expect(Math.min(box.x, box.y, width - box.x - box.width, height - box.y - box.height)).toBeGreaterThan(0);
        expect(boxes.slice(i + 1).filter((other) => overlaps(box, other))).toEqual([]);
      }
    }
  });

  test("edges touch both their boxes and pass through none", () => {
    for (const { boxes, edges } of scenes) {
      for (const { edge, ...course } of edges) {
        const [source, target, [x0, y0, x1, y1]] = [at(boxes, edge.source), at(boxes, edge.target), ends(course)];
        expect(down ? y0 : x0).toBeCloseTo(down ? source.y + source.height : source.x + source.width, 0);
        expect(down ? y1 : x1).toBeCloseTo(down ? target.y : target.x, 0);
        const hit = samplesOf(course).filter(([x, y]) =>
          boxes.some((box) => overlaps(inset(box), { x, y, width: 0, height: 0 })),
        );
        expect(hit).toEqual([]);
      }
    }
  });

  test("titles and labels keep clear of edges, borders and each other", () => {
    for (let seed = 0; seed < 30; seed++) {
      const { items, edges } = randomScope(seed, 2 + seed, 3, true);
      const inner = { path: "s", items, edges: [edge(BORDER, 0), edge(BORDER, 1, { source_gate: 1 }), ...edges] };
      const box = op("s".repeat(1 + seed), { kind: "scope", node: null, scope: "s" });
      expect(faults(lay({ path: "", items: [op("x"), box], edges: [edge(0, 1)] }, down, [inner]))).toEqual([]);
    }
  });

  test("every edge but a loop's runs with the flow", () => {
    for (const { boxes, edges } of scenes) {
      for (const { edge } of edges.filter((each) => each.edge.source < each.edge.target)) {
        expect(at(boxes, edge.source).row).toBeLessThan(at(boxes, edge.target).row);
      }
    }
  });
});

test("a chain stays straight beside its weights", () => {
  const items = ["x", "w1", "layer1", "w2", "a_longer_layer2"].map((name) => op(name));
  const { boxes } = lay({ path: "", items, edges: [edge(0, 2), edge(1, 2), edge(2, 4), edge(3, 4)] });
  const middles = [0, 2, 4].map((i) => at(boxes, i).x + at(boxes, i).width / 2);
  expect(Math.max(...middles) - Math.min(...middles)).toBeLessThan(0.01);
});

test("many unconnected boxes wrap into rows", () => {
  const { width, height } = lay({ path: "", items: Array.from({ length: 60 }, (_, i) => op(`n${i}`)), edges: [] });
  expect(width / height).toBeLessThan(3);
});

describe("an open scope", () => {
  const inner: Scope = { path: "s", items: [op("s/a"), op("s/b")], edges: [edge(BORDER, 1), edge(0, 1)] };
  const items = [op("x"), op("s", { kind: "scope", node: null, scope: "s" })];
  const outer: Scope = { path: "", items, edges: [edge(0, 1)] };

  test("carries an edge on to the real node, without a break", () => {
    const scene = lay(outer, true, [inner]);
    const [atlas, box] = [atlasOf(scene), at(scene.boxes, 1)];
    const [, , x, y] = ends(at(scene.edges, 0));
    const [innerX = 0, innerY = 0] = ends(at((box.inner as PlacedScope).edges, 0));
    expect(x).toBeCloseTo(box.x + innerX, 0);
    expect(y).toBeCloseTo(box.y + innerY, 0);
    expect(follow(atlas, atlas.get("x") as LocatedBox, "out").ends.map((spot) => spot.box.key)).toEqual(["s/b"]);
    expect(follow(atlas, atlas.get("s/b") as LocatedBox, "in").ends.map((spot) => spot.box.key)).toEqual(["s/a", "x"]);
  });

  test("is laid out once", () => {
    const [builder, open] = [new SceneBuilder(measure), new Map([["s", inner]])];
    const first = at(builder.build(outer, open, true).boxes, 1).inner;
    builder.build(outer, new Map(), true);
    expect(at(builder.build(outer, open, true).boxes, 1).inner).toBe(first);
  });
});

test("a chain of wide open scopes does not drift sideways", () => {
  const paths = ["a", "b", "c", "d", "e", "f"];
  const open = paths.map((path): Scope => {
    const items = [0, 1, 2].map((i) => op(`${path}/${"n".repeat(25)}${i}`));
    return { path, items, edges: [edge(BORDER, 0), edge(2, BORDER), edge(BORDER, 1, { source_gate: 1 })] };
  });
  const items = paths.map((path) => op(path, { kind: "scope", node: null, scope: path }));
  const scene = lay({ path: "", items, edges: paths.slice(1).map((_, i) => edge(i, i + 1)) }, true, open);
  const inner = at(scene.boxes, 0).inner as PlacedScope;
  expect(Math.abs((inner.entries.get(0) ?? 0) - (inner.exits.get(0) ?? 0))).toBeGreaterThan(100);
  expect(scene.width).toBeLessThan(inner.width + 50);
});

test("a hub's edge becomes a tag at its other end", () => {
  const scene = lay({ path: "", items: [op("hub"), op("user")], edges: [edge(0, 1, { stub: "source" })] });
  expect(at(scene.boxes, 1).tags.map((tag) => tag.label)).toEqual(["← hub"]);
  expect(at(scene.edges, 0).steps).toEqual([]);
});

test("a long name keeps both its ends", () => {
  expect(elide(`start${"-".repeat(500)}end`, "label", measure)).toMatch(/^start-+…-+end$/);
});
