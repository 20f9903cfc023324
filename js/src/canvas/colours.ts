import type { Item, Mark, RunColourQuery, Traits } from "../protocol";

type Colouring = Traits["color_by"];

const NEUTRAL = 8;
export const FAMILY_HUES: Record<NonNullable<Item["family"]>, number> = {
  neural: 0,
  matrix: 7,
  scalar: 2,
  array: 5,
  state: 4,
  control: 3,
  data: 1,
  queue: 6,
  checkpoint: NEUTRAL,
};
export const ROLE_HUES: Record<Item["role"], number> = {
  model: 0,
  loss: 6,
  gradient: 3,
  optimizer: 1,
  initializer: 4,
  saver: NEUTRAL,
  summary: 5,
  input: 2,
};
export const COLOURINGS: Record<Colouring, string> = {
  family: "Op family",
  role: "Role",
  device: "Device",
  parameters: "Parameters",
  bytes: "Bytes",
  multiply_adds: "Multiply-adds",
  time: "Time in the last run",
  range: "Range of values",
  dead: "Dead units",
  error: "Error against the other side",
  change: "Change",
};

/** Whether the last run gives the colours. */
export function isOfRun(by: Colouring): by is RunColourQuery["by"] | "time" {
  return ["time", "range", "dead", "error"].includes(by);
}

export function hue(index: number): string {
  return `var(--gw-hue-${Math.min(index, NEUTRAL)})`;
}

export type Paint = Record<`--gw-${string}`, string>;

/** The style that colours a box. */
export function paintOf(item: Item, mark: Mark, colouring: Colouring): Paint {
  if (mark.heat) return { "--gw-hue": hue(1), "--gw-heat": `${Math.round(8 + 62 * mark.heat)}%` };
  if (colouring === "role") return { "--gw-hue": hue(ROLE_HUES[item.role]) };
  if (colouring === "family" && item.family) return { "--gw-hue": hue(FAMILY_HUES[item.family]) };
  return { "--gw-hue": hue(mark.category ?? NEUTRAL) };
}
