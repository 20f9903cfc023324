import type { PlacedBox } from "../layout/scene";
import { elide, type Measure, type Rect } from "../layout/sizes";
import type { Mark } from "../protocol";

export const WARNING = "!";
const WIDEST_BADGE = 260;
const BADGE_HEIGHT = 14;

export interface PlacedBadge extends Rect {
  text: string;
}

/** Relative to the box: on its top right corner, clear of the edge that arrives at the middle. */
export function badgeOf(box: PlacedBox, mark: Mark, measure: Measure): PlacedBadge | null {
  const whole = mark.badge ?? (box.item.warnings > 0 && !box.inner ? WARNING : "");
  if (!whole) return null;
  const text = elide(whole, "tag", measure, WIDEST_BADGE);
  const width = Math.max(BADGE_HEIGHT, measure(text, "tag") + 10);
  return { text, x: Math.max(box.width / 2 + 8, box.width - width + 4), y: -11, width, height: BADGE_HEIGHT };
}
