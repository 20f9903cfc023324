import type { Item, Tag } from "../protocol";

export type Font = "label" | "detail" | "tag";
/** The width of a text in one of the picture's fonts. */
export type Measure = (text: string, font: Font) => number;

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export const HEADER_HEIGHT = 24;
export const TAG_HEIGHT = 15;
export const TOGGLE_WIDTH = 18;
export const TITLE_GAP = 9;
const TAG_GAP = 2;
const TAG_REACH = 7;
const WIDEST_TEXT = 230;

export interface Face {
  label: string;
  /** Empty if it would only repeat the label. */
  detail: string;
  /** A stack's size, or the nodes inside a scope. */
  count: string;
  /** Once it is open: of the arrow, the label, the count and a gap after them. */
  titleWidth: number;
  width: number;
  height: number;
}

/** Shortens a text in the middle, as both ends of a name tell most. */
export function elide(text: string, font: Font, measure: Measure, widest = WIDEST_TEXT): string {
  const width = measure(text.slice(0, 400), font);
  if (width <= widest) return text;
  const letters = [...text];
  const kept = Math.floor((Math.min(letters.length, 400) * widest) / width) - 1;
  return `${letters.slice(0, Math.ceil(kept * 0.45)).join("")}…${letters.slice(-Math.floor(kept * 0.55)).join("")}`;
}

/** `toLocaleString` is too slow to call for every box. */
export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function isPill(item: Item): boolean {
  return item.kind === "op" || item.kind === "ghost";
}

export function faceOf(item: Item, measure: Measure): Face {
  const label = elide(item.label, "label", measure);
  const repeats = isPill(item) && item.label.replace(/_\d+$/, "") === item.detail;
  const detail = repeats ? "" : elide(item.detail, "detail", measure);
  const hasCount = item.scope !== null && item.kind !== "variable" && (item.kind !== "call" || item.count > 1);
  const count = !hasCount ? "" : `${item.kind === "stack" ? "×" : ""}${withCommas(item.count)}`;
  const countWidth = count ? measure(count, item.kind === "stack" ? "label" : "detail") + 12 : 0;
  const text = Math.max(measure(label, "label") + countWidth, measure(detail, "detail"));
  const frame = isPill(item) ? (detail ? 28 : 22) : 18 + (item.scope === null ? 0 : TOGGLE_WIDTH - 4);
  return {
    label,
    detail,
    count,
    titleWidth: Math.ceil(TOGGLE_WIDTH + 4 + measure(label, "label") + Math.max(0, countWidth - 5) + TITLE_GAP),
    width: Math.ceil(Math.max(44, text + frame)),
    height: !detail ? 24 : isPill(item) ? 34 : 38,
  };
}

export interface Stub {
  label: string;
  hub: string;
}

export interface PlacedTag extends Rect {
  /** Null for a stub, and for the one that counts the rest. */
  tag: Tag | null;
  /** For a stub, the key of the hub that it stands for. */
  hub?: string;
  label: string;
}

/** Tags sit beside the flow: in a column on the right of a box, or in a row below it. Relative to the box. */
export function placeTags(item: Item, stubs: Stub[], box: Face, down: boolean, measure: Measure): PlacedTag[] {
  const more = item.tag_count - item.tags.length;
  const entries = [
    ...item.tags.map((tag) => ({ tag, label: tag.label })),
    ...(more > 0 ? [{ tag: null, label: `+${more} more` }] : []),
    ...stubs.map((stub) => ({ tag: null, ...stub })),
  ];
  const tall = entries.length * (TAG_HEIGHT + TAG_GAP) - TAG_GAP;
  const top = down ? Math.min(Math.max(0, (box.height - tall) / 2), 10) : box.height + TAG_GAP + 1;
  return entries.map((entry, i): PlacedTag => {
    const width = Math.ceil(measure(entry.label, "tag")) + 10;
    const x = down ? box.width + TAG_REACH : Math.max(0, (box.width - width) / 2);
    return { ...entry, x, y: top + i * (TAG_HEIGHT + TAG_GAP), width, height: TAG_HEIGHT };
  });
}

export function overlaps(a: Rect, b: Rect): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}
