/// <reference types="vite/client" />
import { describe, expect, test } from "vitest";
import { SceneBuilder } from "../src/layout/scene";
import type { Scope } from "../src/protocol";
import { faults } from "./faults";
import { measure } from "./scopes";

/** tests/view/test_corpus_layout.py writes this file, and then runs these tests. Each picture's root comes first. */
const file = import.meta.env.GRAPHWIDGET_PICTURES;
const pictures: Record<string, [Scope, ...Scope[]]> = file ? JSON.parse((await import(`${file}?raw`)).default) : {};

describe.runIf(file).each([true, false])("with the flow running down: %s", (down) => {
  test.each(Object.entries(pictures))("%s has no overlaps", (_, scopes) => {
    const open = new Map(scopes.map((scope) => [scope.path, scope]));
    expect(faults(new SceneBuilder(measure).build(scopes[0], open, down))).toEqual([]);
  });
});
