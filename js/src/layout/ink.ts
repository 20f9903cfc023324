import { at, obtain } from "./cells";
import type { Point, Route } from "./layered";

export type Course = Pick<Route, "start" | "steps">;

/** A line that strays less than this from an axis runs along it. */
const SLACK = 0.5;
/** A browser strokes all of a path to paint any part of it, so each path keeps to a square of about this side. */
const PATCH = 500;
const SAMPLE_GAP = 20;
const MOST_EXTRA_SAMPLES = 60;

export function spell(points: Point[]): string {
  let text = "";
  for (const [x, y] of points) text += ` ${Math.round(x * 10) / 10} ${Math.round(y * 10) / 10}`;
  return text;
}

/**
 * SVG paths for the courses, by where they are. A shared stretch is drawn once: a trunk that is drawn for each of its
 * edges blurs its dashes, and can take longer to paint than all the rest of the picture.
 */
export function inkOf(courses: Course[]): Map<string, string> {
  const bends = new Set<string>();
  const lanes = new Map<number, Array<[number, number]>>();

  function claim(from: Point, step: Point[], stroke: string): boolean {
    const to = at(step, -1);
    const isUpright = Math.abs(to[0] - from[0]) < SLACK;
    const isOnAxis = step.length === 1 && (isUpright || Math.abs(to[1] - from[1]) < SLACK);
    if (!isOnAxis) return bends.size < bends.add(spell([from]) + stroke).size;
    const [lane, start, end] = isUpright ? [from[0], from[1], to[1]] : [from[1], from[0], to[0]];
    const [low, high] = [Math.min(start, end), Math.max(start, end)];
    const drawn = obtain(lanes, 2 * Math.round(lane) + +isUpright, () => []);
    if (drawn.some((stretch) => stretch[0] <= low && high <= stretch[1])) return false;
    drawn.push([low, high]);
    return true;
  }

  const patches = new Map<string, string>();
  // The longest goes first, so that a trunk is one stroke.
  const ranked = courses.map((course) => ({ course, length: reach(course) })).sort((a, b) => b.length - a.length);
  for (const { course } of ranked) {
    let from = course.start;
    let penIn: string | null = null;
    for (const step of course.steps) {
      const [to, stroke] = [at(step, -1), (step.length === 1 ? "L" : "C") + spell(step)];
      const patch = claim(from, step, stroke) ? patchOf(from, to) : null;
      if (patch) patches.set(patch, (patches.get(patch) ?? "") + (penIn === patch ? "" : `M${spell([from])}`) + stroke);
      [from, penIn] = [to, patch];
    }
  }
  return patches;
}

function patchOf(from: Point, to: Point): string {
  const square = ([x, y]: Point) => `${Math.floor(x / PATCH)} ${Math.floor(y / PATCH)}`;
  const isLong = Math.abs(to[0] - from[0]) + Math.abs(to[1] - from[1]) > PATCH;
  return isLong ? `${square(from)} to ${square(to)}` : square(from);
}

function reach({ start, steps }: Course): number {
  const end = steps.at(-1)?.at(-1) ?? start;
  return Math.abs(end[0] - start[0]) + Math.abs(end[1] - start[1]);
}

/** Points along each step, and more on a wide one, where a label could otherwise lie between two. */
export function samplesOf({ start, steps }: Course): Point[] {
  let from = start;
  return steps.flatMap((step) => {
    const [a, b, c, d] = [from, at(step, 0), step[1] ?? at(step, 0), at(step, -1)];
    from = d;
    const extra = Math.min(MOST_EXTRA_SAMPLES, Math.floor(Math.abs(d[0] - a[0]) / SAMPLE_GAP));
    const between = Array.from({ length: extra }, (_, i) => (i + 1) / (extra + 1));
    return [0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, ...between].map((t): Point => {
      const along = (i: 0 | 1) => (1 - t) ** 3 * a[i] + 3 * t * (1 - t) * ((1 - t) * b[i] + t * c[i]) + t ** 3 * d[i];
      return [along(0), along(1)];
    });
  });
}
