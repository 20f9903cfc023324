/// <reference types="vite/client" />
import { describe, expect, test } from "vitest";
import { type PlacedScope, SceneBuilder } from "../src/layout/scene";
import { overlaps } from "../src/layout/sizes";
import type { Scope } from "../src/protocol";
import { measure } from "./scopes";

/** tests/view/test_corpus_layout.py writes this file, and then runs these tests. Each picture's root comes first. */
const file = import.meta.env.GRAPHWIDGET_PICTURES;
const pictures: Record<string, [Scope, ...Scope[]]> = file ? JSON.parse((await import(`${file}?raw`)).default) : {};

/** Boxes that overlap, or that stick out of their scope. */
function faults({ boxes, width, height }: PlacedScope): string[] {
  return boxes.flatMap((box, i) => [
    ...(Math.min(box.x, box.y, width - box.x - box.width, height - box.y - box.height) >= 0 ? [] : [box.key]),
    ...boxes.slice(i + 1).flatMap((other) => (overlaps(box, other) ? `${box.key} and ${other.key}` : [])),
    ...(box.inner ? faults(box.inner) : []),
  ]);
}

describe.runIf(file).each([true, false])("with the flow running down: %s", (down) => {
  test.each(Object.entries(pictures))("%s has no overlaps", (_, scopes) => {
    const open = new Map(scopes.map((scope) => [scope.path, scope]));
    expect(faults(new SceneBuilder(measure).build(scopes[0], open, down))).toEqual([]);
  });
});
