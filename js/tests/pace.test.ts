import { expect, test } from "vitest";
import { progressPause } from "../src/panels/run/pace";

test("a run is asked about soon at first, seldom in the middle, and again when its end is due", () => {
  const pauses = [
    progressPause({ seconds: 0, progress: 0 }, 0),
    progressPause({ seconds: 0.2, progress: 0 }, 9),
    progressPause({ seconds: 30, progress: 0.5 }, 2000),
    progressPause({ seconds: 30, progress: 0.999 }, 2000),
  ];
  expect(pauses).toEqual([2, 100, 500, 100]);
});
