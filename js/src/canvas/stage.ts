import { computed, effect, signal, untracked } from "@preact/signals";
import { type Atlas, atlasOf, follow, type LocatedBox } from "../layout/atlas";
import { scopeKey } from "../layout/keys";
import type { Point } from "../layout/layered";
import { type PlacedEdge, type PlacedScope, SceneBuilder } from "../layout/scene";
import { faceOf, overlaps, type Rect } from "../layout/sizes";
import type { Item, Scope } from "../protocol";
import type { Shown } from "../store/picture";
import type { Store } from "../store/store";
import { Backlog } from "./backlog";
import { MOST_BOXES_WHOLE } from "./culling";
import { textMeasure } from "./measure";
import { LEAST_WHOLE_ZOOM, LEGIBLE_ZOOM, MARGIN, Viewport } from "./viewport";

/** Past this many boxes, animating them costs more than it explains. */
const MOST_ANIMATED_BOXES = 120;

export interface Scene {
  root: PlacedScope;
  atlas: Atlas;
  /** Where the root's corner is. It shifts so that a scope stays put when it opens. */
  origin: Point;
  /** Changes when the picture is a new one, rather than the last one with a scope opened. */
  identity: string;
  animated: boolean;
}

/** The laid-out picture, and where the user is looking. */
export class Stage {
  readonly measure = textMeasure();
  readonly viewport = new Viewport();
  readonly scene = signal<Scene | null>(null);
  readonly backlog = new Backlog();
  svg: SVGSVGElement | null = null;
  private readonly builder = new SceneBuilder(this.measure);
  private wanted: string | null = null;

  /** The key of the box that stands for the selection. */
  readonly selectedKey = computed(() => {
    const [location, scope] = [this.store.picture.selection.value, this.store.selectedScope.value];
    return location ? this.store.picture.drawnBox(location) : scope === null ? null : scopeKey(scope);
  });

  readonly selectedEdges = computed((): Set<PlacedEdge> => {
    const atlas = this.scene.value?.atlas;
    const spot = atlas?.get(this.selectedKey.value ?? "");
    if (!atlas || !spot) return new Set();
    return new Set([...follow(atlas, spot, "in").edges, ...follow(atlas, spot, "out").edges]);
  });

  constructor(private readonly store: Store) {
    const stops = [
      effect(() => {
        const [shown, direction] = [store.picture.shown.value, store.traits.direction.value];
        if (shown) untracked(() => this.arrange(shown, direction === "down"));
      }),
      effect(() => {
        // The element may start at no size, and the host may resize it before the user looks.
        if (this.viewport.size.value.width > 0 && !this.viewport.touched) untracked(() => this.lookAtStart());
      }),
    ];
    for (const stop of stops) store.closed.addEventListener("abort", stop);
  }

  get bounds(): Rect {
    const { root, origin } = this.scene.value ?? { root: { width: 1, height: 1 }, origin: [0, 0] };
    return { x: origin[0] ?? 0, y: origin[1] ?? 0, width: root.width, height: root.height };
  }

  rectOf({ x, y, width, height }: LocatedBox): Rect {
    return { x: x + this.bounds.x, y: y + this.bounds.y, width, height };
  }

  fit(): void {
    this.viewport.touched = true;
    this.viewport.fit(this.bounds);
  }

  /** Lays out a closed scope, so that opening it only has to draw it. */
  layOutAhead(item: Item, scope: Scope): void {
    this.builder.build(scope, new Map(), this.store.traits.direction.peek() === "down", faceOf(item, this.measure));
  }

  choose({ box: { item, key }, parent }: LocatedBox): void {
    const scopes = [];
    for (let outer = parent; outer; outer = outer.parent) scopes.unshift(outer.box.item.scope ?? "");
    if (item.node !== null) this.store.picture.expectSelection({ node: item.node, box: key, scopes });
    const tab = this.store.traits.tab.peek() === "run" && item.node !== null ? "run" : "node";
    if (item.node !== null) this.store.select(item.node, tab);
    else if (item.scope !== null) {
      this.store.selectScope(item.scope);
      if (this.store.traits.tab.peek() !== "run") this.store.traits.tab.value = tab;
    }
  }

  private arrange(shown: Shown, down: boolean): void {
    const before = this.scene.peek();
    const root = this.builder.build(shown.root, shown.scopes, down);
    const atlas = atlasOf(root);
    const { graph } = this.store.traits._start.peek();
    const identity = JSON.stringify([graph, shown.root.path, down, shown.options.roles, shown.options.fold]);
    const continues = before?.identity === identity;
    const kept = shown.aim && "keep" in shown.aim ? scopeKey(shown.aim.keep) : null;
    const origin = before && continues ? this.originKeeping(kept, before, atlas) : ([0, 0] as Point);
    this.scene.value = { root, atlas, origin, identity, animated: continues && atlas.size <= MOST_ANIMATED_BOXES };

    this.wanted = shown.aim && "centre" in shown.aim ? shown.aim.centre : null;
    const [target, closed] = [atlas.get(this.wanted ?? ""), atlas.get(kept ?? "")];
    if (!continues || this.viewport.size.peek().width === 0) {
      this.viewport.touched = false;
      this.lookAtStart();
    } else if (target || closed) {
      this.viewport.touched = true;
      if (target) this.viewport.bringIntoView(this.rectOf(target));
      else if (closed && !overlaps(this.rectOf(closed), this.viewport.visible)) {
        this.viewport.bringIntoView(this.rectOf(closed));
      }
    } else if (root !== before.root && (!this.viewport.touched || !overlaps(this.bounds, this.viewport.visible))) {
      this.lookAtStart();
    }
    this.backlog.replace(continues || atlas.size <= MOST_BOXES_WHOLE ? [] : this.scopesOutOfSight(atlas));
  }

  private scopesOutOfSight(atlas: Atlas): PlacedScope[] {
    const seen = this.viewport.visible;
    return [...atlas.values()].flatMap((spot) => (overlaps(this.rectOf(spot), seen) ? [] : (spot.box.inner ?? [])));
  }

  /** Keeps the toggled box where it was, or else the first box in sight. */
  private originKeeping(key: string | null, before: Scene, atlas: Atlas): Point {
    const seen = this.viewport.visible;
    const inSight = (spot: LocatedBox) =>
      !spot.box.inner && atlas.has(spot.box.key) && overlaps(this.rectOf(spot), seen);
    const old = before.atlas.get(key ?? "") ?? [...before.atlas.values()].find(inSight);
    const now = old && atlas.get(old.box.key);
    if (!old || !now) return before.origin;
    const { x, y } = this.rectOf(old);
    // A wide scope grows leftwards too, but only as far as keeps its title in sight.
    const overflow = x + now.width + MARGIN - (seen.x + seen.width);
    const shift = now.width > old.width ? Math.min(overflow, x - seen.x - MARGIN, now.width - old.width) : 0;
    return [x - Math.max(0, shift) - now.x, y - now.y];
  }

  /** The whole picture if it is legible so, and otherwise its inputs. */
  private lookAtStart(): void {
    const [scene, size] = [this.scene.peek(), this.viewport.size.peek()];
    if (!scene || size.width === 0) return;
    const bounds = this.bounds;
    if (this.viewport.fitZoom(bounds) >= LEAST_WHOLE_ZOOM) {
      this.viewport.fit(bounds, false);
      return;
    }
    const [width, height] = [size.width / LEGIBLE_ZOOM, size.height / LEGIBLE_ZOOM];
    const first = firstInput(scene.atlas);
    const start = first ? this.rectOf(first) : bounds;
    const within = (wanted: number, from: number, length: number, window: number) =>
      length <= window ? from + length / 2 : Math.max(from + window / 2, Math.min(from + length - window / 2, wanted));
    const down = this.store.traits.direction.peek() === "down";
    const x = within(down ? start.x + start.width / 2 : start.x + width / 3, bounds.x, bounds.width, width);
    const y = within(down ? start.y + height / 3 : start.y, bounds.y, bounds.height, height);
    this.viewport.centreOn(x, y, LEGIBLE_ZOOM, false);
    const target = scene.atlas.get(this.wanted ?? this.selectedKey.peek() ?? "");
    if (target) this.viewport.bringIntoView(this.rectOf(target), false);
  }
}

function firstInput(atlas: Atlas): LocatedBox | undefined {
  const closed = [...atlas.values()].filter((spot) => !spot.box.inner);
  const inputs = closed.filter(({ box }) => box.item.detail === "Placeholder" || box.item.detail === "argument");
  const [first] = closed.toSorted((a, b) => a.y - b.y);
  const [input] = inputs.sort((a, b) => a.y - b.y);
  return input ?? first;
}
