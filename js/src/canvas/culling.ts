import { footprint, type PlacedScope } from "../layout/scene";
import { overlaps, type Rect } from "../layout/sizes";
import type { Scene } from "./stage";

/** A picture with no more boxes than this moves smoothly when all of it is displayed. */
export const MOST_BOXES_WHOLE = 800;
/** How far past each side of the view boxes are displayed, as a share of the view. */
const RESERVE = 0.5;
const LEAST_PIXELS = 3;
/** After this much zoom, other boxes are too small to see or out of sight. */
const MOST_ZOOM_DRIFT = 1.7;

/**
 * In a large picture, takes boxes that are far out of sight or too small to see out of the browser's layout, since
 * each frame costs it time for every element in there. They stay in the document, for exports and the page's hooks.
 */
export class Culling {
  private readonly elements = new Map<string, Element>();
  private last: { area: Rect; zoom: number; kept: string | null } | null = null;

  constructor(
    private readonly scene: Scene,
    svg: Element,
  ) {
    const isLarge = scene.atlas.size > MOST_BOXES_WHOLE;
    for (const element of svg.querySelectorAll(isLarge ? "[data-key]" : "[display]")) {
      if (isLarge) this.elements.set(element.getAttribute("data-key") ?? "", element);
      else element.removeAttribute("display");
    }
  }

  /** The box `kept` is displayed wherever it is, so that it can hold the focus. */
  follow(seen: Rect, zoom: number, kept: string | null): void {
    if (this.elements.size === 0 || this.holds(seen, zoom, kept)) return;
    const [spareX, spareY] = [seen.width * RESERVE, seen.height * RESERVE];
    const area = {
      x: seen.x - spareX,
      y: seen.y - spareY,
      width: seen.width + 2 * spareX,
      height: seen.height + 2 * spareY,
    };
    this.last = { area, zoom, kept };
    const needed = new Set<string>();
    for (let spot = this.scene.atlas.get(kept ?? "") ?? null; spot; spot = spot.parent) needed.add(spot.box.key);

    const scopes: Array<[PlacedScope, number, number]> = [[this.scene.root, ...this.scene.origin]];
    for (const [scope, left, top] of scopes) {
      for (const box of scope.boxes) {
        const [x, y] = [left + box.x, top + box.y];
        const [width, height] = footprint(box);
        const shows = Math.max(width, height) * zoom >= LEAST_PIXELS && overlaps({ x, y, width, height }, area);
        const element = this.elements.get(box.key);
        if (shows || needed.has(box.key)) {
          element?.removeAttribute("display");
          if (box.inner) scopes.push([box.inner, x, y]);
        } else if (!element?.hasAttribute("display")) element?.setAttribute("display", "none");
      }
    }
  }

  private holds(seen: Rect, zoom: number, kept: string | null): boolean {
    if (this.last?.kept !== kept) return false;
    const { area } = this.last;
    const drift = Math.max(zoom / this.last.zoom, this.last.zoom / zoom);
    const across = seen.x >= area.x && seen.x + seen.width <= area.x + area.width;
    return drift < MOST_ZOOM_DRIFT && across && seen.y >= area.y && seen.y + seen.height <= area.y + area.height;
  }
}
