import { expect, test } from "vitest";
import { BORDER } from "../src/layout/cells";
import { type Course, inkOf, samplesOf } from "../src/layout/ink";
import type { Point } from "../src/layout/layered";
import { SceneBuilder } from "../src/layout/scene";
import { edge, measure, op, randomScope } from "./scopes";

/** Each stroke of the ink, as a course of one step. */
function strokesOf(courses: Course[]): Course[] {
  let pen: Point = [0, 0];
  return [...[...inkOf(courses).values()].join("").matchAll(/([MLC])([^MLC]+)/g)].flatMap(([, letter, text = ""]) => {
    const step = [...text.matchAll(/(\S+) (\S+)/g)].map(([, x, y]): Point => [Number(x), Number(y)]);
    const start = pen;
    pen = step.at(-1) ?? pen;
    return letter === "M" ? [] : { start, steps: [step] };
  });
}

function passes(stroke: Course, [x, y]: Point): boolean {
  const [[x0, y0], [[x1, y1] = [0, 0], isCurve] = []] = [stroke.start, stroke.steps[0]];
  if (isCurve) return samplesOf(stroke).some((point) => Math.hypot(point[0] - x, point[1] - y) < 1);
  const within = (value: number, a: number, b: number) => value > Math.min(a, b) - 1.1 && value < Math.max(a, b) + 1.1;
  return within(x, x0, x1) && within(y, y0, y1);
}

test.each([true, false])("all of every edge is drawn, with the flow running down: %s", { timeout: 60_000 }, (down) => {
  for (let seed = 0; seed < 12; seed++) {
    const { edges } = new SceneBuilder(measure).build(randomScope(seed, 25, 12, seed % 2 > 0), new Map(), down);
    const strokes = strokesOf(edges);
    const points = edges.flatMap(samplesOf);
    expect(points.length).toBeGreaterThan(100);
    expect(points.filter((point) => !strokes.some((stroke) => passes(stroke, point)))).toEqual([]);
  }
});

test("a trunk that a hundred edges share is drawn once", () => {
  const items = Array.from({ length: 100 }, (_, i) => op(`n${i}`));
  const edges = items.flatMap((_, i) => [edge(i, BORDER, { source_gate: 1 }), ...(i ? [edge(i - 1, i)] : [])]);
  const placed = new SceneBuilder(measure).build({ path: "", items, edges }, new Map(), true);
  const drop = ({ start, steps }: Course) => (steps.at(-1)?.at(-1)?.[1] ?? 0) - start[1];
  const total = (courses: Course[]) => courses.reduce((sum, course) => sum + drop(course), 0);
  expect(total(placed.edges)).toBeGreaterThan(40 * placed.height);
  expect(total(strokesOf(placed.edges))).toBeLessThan(3 * placed.height);
});
