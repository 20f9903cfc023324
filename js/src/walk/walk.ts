import { batch, computed, effect, untracked } from "@preact/signals";
import { Stage } from "../canvas/stage";
import { LEAST_WHOLE_ZOOM, LEGIBLE_ZOOM } from "../canvas/viewport";
import type { Stop } from "../protocol";
import type { Store } from "../store/store";

/** Moves the picture from stop to stop. It needs no kernel. */
export class Walk {
  /** Older state has none. */
  readonly stops = computed((): Stop[] => {
    const stops: unknown = this.store.traits._stops.value;
    return Array.isArray(stops)
      ? stops.filter((stop) => Array.isArray(stop?.expanded) && Array.isArray(stop.roles))
      : [];
  });
  readonly position = computed(() => this.within(this.store.traits.stop.value));
  private readonly current = computed(() => this.stops.value[this.position.value]);

  constructor(private readonly store: Store) {
    // Whoever changed the stop has set the traits too. What is left is what each view keeps for itself.
    const end = effect(() => {
      const stop = this.current.value;
      if (stop) untracked(() => this.lookAt(stop));
    });
    store.closed.addEventListener("abort", end);
  }

  go(position: number): void {
    const { traits } = this.store;
    const stop = this.stops.peek()[this.within(position)];
    if (!stop) return;
    const isSame = stop === this.current.peek();
    batch(() => {
      traits.stop.value = this.within(position);
      traits.roles.value = stop.roles;
      traits.entered.value = "";
      traits.expanded.value = stop.expanded;
      this.store.select(null);
      if (stop.node) this.store.reveal(stop.node);
      if (traits.tab.peek() !== "run") traits.tab.value = stop.node || stop.scope ? "node" : "overview";
    });
    if (isSame) this.lookAt(stop);
  }

  private within(position: number): number {
    return Math.max(0, Math.min(this.stops.value.length - 1, Math.trunc(position) || 0));
  }

  private lookAt(stop: Stop): void {
    const { store } = this;
    const look = async () => {
      // Python's traits arrive together, but are heard one by one.
      await Promise.resolve();
      if (store.traits.selected.peek() === null) {
        if (stop.scope) store.revealScope(stop.scope);
        else store.selectedScope.value = null;
      }
      await store.picture.settled();
      const stage = store.part(Stage);
      const { viewport } = stage;
      if (stop !== this.current.peek() || viewport.size.peek().width === 0) return;
      const spot = stage.scene.peek()?.atlas.get(stage.selectedKey.peek() ?? "");
      const rect = spot && stage.rectOf(spot);
      if (!rect || viewport.fitZoom(stage.bounds) >= LEAST_WHOLE_ZOOM) {
        viewport.touched = !!rect && viewport.touched;
        viewport.fit(stage.bounds);
      } else if (viewport.fitZoom(rect) >= LEAST_WHOLE_ZOOM) {
        viewport.touched = true;
        const zoom = Math.min(LEGIBLE_ZOOM, viewport.fitZoom(rect));
        viewport.centreOn(rect.x + rect.width / 2, rect.y + rect.height / 2, zoom, true);
      }
    };
    store.whileBusy(look()).catch(store.report);
  }
}
