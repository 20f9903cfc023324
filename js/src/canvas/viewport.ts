import { signal } from "@preact/signals";
import { select } from "d3-selection";
import { type D3ZoomEvent, type ZoomTransform, zoom, zoomIdentity } from "d3-zoom";
import type { Rect } from "../layout/sizes";

/** Labels are 12 px, so at this zoom they are still 10 px. */
export const LEGIBLE_ZOOM = 0.84;
/** Labels of 9 px are worth it if that shows the whole way from the inputs to the outputs. */
export const LEAST_WHOLE_ZOOM = 0.75;
const LEAST_ZOOM = 0.005;
const MOST_ZOOM = 3;
const MOST_FIT_ZOOM = 1.15;
/** Below this, text is a blur that only costs time to paint. */
const TEXT_ZOOM = 0.3;
export const MARGIN = 16;
const GLIDE_MS = 220;

/** Pan and zoom. The picture is no layer of its own: one that is zoomed out has too many tiles to draw in a frame. */
export class Viewport {
  readonly transform = signal<ZoomTransform>(zoomIdentity);
  readonly size = signal({ width: 0, height: 0 });
  /** Set once the user has moved the picture, after which it no longer follows the widget's size. */
  touched = false;
  private element: HTMLElement | null = null;
  private frame = 0;
  private readonly behaviour = zoom<HTMLElement, unknown>()
    .scaleExtent([LEAST_ZOOM, MOST_ZOOM])
    // Left to itself, d3 measures the element, which makes the browser lay the page out.
    .extent(() => [
      [0, 0],
      [this.size.peek().width, this.size.peek().height],
    ])
    .clickDistance(4)
    // A plain wheel scrolls the notebook. A pinch arrives as a wheel with Ctrl.
    .filter((event) => (event.type === "wheel" ? event.ctrlKey || event.metaKey || this.isFullScreen() : !event.button))
    .wheelDelta((event) => Math.max(-0.35, Math.min(0.35, -event.deltaY * (event.deltaMode ? 0.1 : 0.012))));

  /** Returns a function that lets go of the elements. */
  attach(element: HTMLElement, world: HTMLElement): () => void {
    this.element = element;
    this.behaviour.on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
      if (sourceEvent) {
        this.touched = true;
        cancelAnimationFrame(this.frame);
        this.frame = 0;
      }
      world.style.transform = `translate(${transform.x}px,${transform.y}px) scale(${transform.k})`;
      world.toggleAttribute("data-gliding", this.frame !== 0);
      world.toggleAttribute("data-far", transform.k < TEXT_ZOOM);
      this.transform.value = transform;
    });
    select(element).call(this.behaviour).on("dblclick.zoom", null);
    const measure = () => (this.size.value = { width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => {
      observer.disconnect();
      cancelAnimationFrame(this.frame);
    };
  }

  /** The part of the picture that shows. */
  get visible(): Rect {
    const [{ x, y, k }, { width, height }] = [this.transform.value, this.size.value];
    return { x: -x / k, y: -y / k, width: width / k, height: height / k };
  }

  fitZoom({ width, height }: Rect): number {
    const size = this.size.peek();
    const zoomed = Math.min(MOST_FIT_ZOOM, (size.width - MARGIN) / width, (size.height - MARGIN) / height);
    return Math.max(LEAST_ZOOM, zoomed);
  }

  fit(rect: Rect, animate = true): void {
    this.centreOn(rect.x + rect.width / 2, rect.y + rect.height / 2, this.fitZoom(rect), animate);
  }

  zoomBy(factor: number): void {
    const { x, y, width, height } = this.visible;
    const k = Math.max(LEAST_ZOOM, Math.min(MOST_ZOOM, this.transform.peek().k * factor));
    this.touched = true;
    this.centreOn(x + width / 2, y + height / 2, k, true);
  }

  panBy(dx: number, dy: number): void {
    const { x, y, k } = this.transform.peek();
    this.jump(zoomIdentity.translate(x + dx, y + dy).scale(k));
  }

  /** Moves only if the rectangle, or the start of a large one, is out of sight or too small to read. */
  bringIntoView(rect: Rect, animate = true): void {
    const [seen, size] = [this.visible, this.size.peek()];
    const k = this.transform.peek().k >= LEAST_WHOLE_ZOOM ? this.transform.peek().k : LEGIBLE_ZOOM;
    const width = Math.min(rect.width, size.width / k - 4 * MARGIN);
    const height = Math.min(rect.height, size.height / k - 4 * MARGIN);
    const showsAcross = rect.x >= seen.x && rect.x + width <= seen.x + seen.width;
    const showsAlong = rect.y >= seen.y && rect.y + height <= seen.y + seen.height - 2 * MARGIN;
    if (showsAcross && showsAlong && k === this.transform.peek().k) return;
    this.centreOn(rect.x + width / 2, rect.y + height / 2, k, animate);
  }

  centreOn(x: number, y: number, k: number, animate: boolean): void {
    const { width, height } = this.size.peek();
    const [from, to] = [this.transform.peek(), zoomIdentity.translate(width / 2 - x * k, height / 2 - y * k).scale(k)];
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    if (!animate || matchMedia("(prefers-reduced-motion)").matches) {
      this.jump(to);
      return;
    }
    const started = performance.now();
    const step = () => {
      const share = 1 - (1 - Math.min(1, (performance.now() - started) / GLIDE_MS)) ** 3;
      const mix = (part: "x" | "y" | "k") => from[part] + (to[part] - from[part]) * share;
      this.frame = share < 1 ? requestAnimationFrame(step) : 0;
      this.jump(zoomIdentity.translate(mix("x"), mix("y")).scale(mix("k")));
    };
    step();
  }

  private jump(transform: ZoomTransform): void {
    if (this.element) select(this.element).call(this.behaviour.transform, transform);
  }

  private isFullScreen(): boolean {
    return !!this.element?.closest(":fullscreen");
  }
}
