import { expect, test } from "vitest";
import { Presses } from "../src/canvas/presses";

/** The scopes that are acted on if every press tries to, as one on a scope's arrow does. */
function acts(...presses: Array<[detail: number, timeStamp: number, scope: string | null, clientX?: number]>) {
  const gestures = new Presses();
  return presses.flatMap(([detail, timeStamp, scope, clientX = 0]) => {
    gestures.press({ detail, timeStamp, clientX, clientY: 0 }, scope);
    return gestures.takeScope() ?? [];
  });
}

test("a double click acts once, though it is slow or the picture moves under it", () => {
  expect(acts([1, 0, "a"], [2, 150, "a"])).toEqual(["a"]);
  expect(acts([1, 0, "a"], [1, 650, "a"])).toEqual(["a"]);
  expect(acts([1, 0, "a"], [2, 300, "a/b"], [3, 400, "a"])).toEqual(["a"]);
  expect(acts([1, 0, null], [2, 300, "b"])).toEqual([]);
});

test("a later click, one elsewhere and a second double click each act again", () => {
  expect(acts([1, 0, "a"], [1, 1000, "a"])).toEqual(["a", "a"]);
  expect(acts([1, 0, "a"], [1, 300, "b", 40])).toEqual(["a", "b"]);
  expect(acts([1, 0, "a"], [2, 100, "a"], [1, 600, "a"], [2, 700, "a"])).toEqual(["a", "a"]);
});
