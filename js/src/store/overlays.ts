import { computed, effect, signal, untracked } from "@preact/signals";
import type { Location, Mark, Marks, Options, Scope } from "../protocol";
import type { Store } from "./store";

/** Marks the items and edges of each open scope. Lists in the result line up with those of the scope. */
export type Overlay = (scope: Scope, options: Options) => Promise<Marks>;

/** Marks one node or tensor by its path. While that is not drawn, the closed scope around it gets the mark. */
export interface Pin extends Mark {
  path: string;
}

/** Later ones win where two mark the same thing. */
const ORDER = ["shapes", "endpoints", "colour", "trace", "plan", "run", "author", "step", "failure"] as const;
export type OverlayName = (typeof ORDER)[number];

/** With more open, answers wait a millisecond per scope for others to join them. */
const MOST_SCOPES_MARKED_AT_ONCE = 30;

type ByName<Value> = Partial<Record<OverlayName, Value>>;
type Located = Pin & { location: Location };

/** Everything that is drawn over the picture without changing its layout. */
export class Overlays {
  private readonly overlays = signal<ByName<Overlay>>({});
  private readonly pins = signal<ByName<Pin[]>>({});
  private readonly asked = new WeakMap<Overlay, WeakSet<Scope>>();
  private readonly answers = signal<ByName<WeakMap<Scope, Marks>>>({});
  private readonly located = signal<ByName<Located[]>>({});
  private readonly arrived: Array<{ name: OverlayName; overlay: Overlay; scope: Scope; marks: Marks }> = [];
  private readonly merged = new WeakMap<Scope, { layers: Marks[]; marks: Marks }>();

  /** The marks of pins, by the key of the box that shows them. */
  readonly pinned = computed(() => {
    const marks = new Map<string, Mark>();
    for (const name of ORDER) {
      for (const { location, path: _, ...mark } of this.located.value[name] ?? []) {
        const box = this.store.picture.drawnBox(location);
        const known = marks.get(box);
        // A closed scope can hold both an input and the output.
        if (name === "endpoints")
          mark.badge = [...new Set([...(known?.badge?.split(", ") ?? []), mark.badge])].join(", ");
        marks.set(box, { ...known, ...mark });
      }
    }
    return marks;
  });

  constructor(private readonly store: Store) {
    const stops = [effect(() => this.askOverlays()), effect(() => this.locatePins())];
    for (const stop of stops) store.closed.addEventListener("abort", stop);
  }

  /** Pass a new function whenever its answers change, and null to remove it. */
  set(name: OverlayName, overlay: Overlay | null): void {
    this.overlays.value = { ...this.overlays.peek(), [name]: overlay ?? undefined };
    if (!overlay) this.answers.value = { ...this.answers.peek(), [name]: undefined };
  }

  pin(name: OverlayName, pins: Pin[]): void {
    this.pins.value = { ...this.pins.peek(), [name]: pins };
  }

  /** All overlays' marks for a scope. The same object comes back for as long as they do not change. */
  marksOf(scope: Scope): Marks {
    const layers = ORDER.flatMap((name) => this.answers.value[name]?.get(scope) ?? []);
    const known = this.merged.get(scope);
    if (known?.layers.length === layers.length && layers.every((layer, i) => layer === known.layers[i])) {
      return known.marks;
    }
    const last = (pick: (layer: Marks) => string | null | undefined) => layers.map(pick).findLast(Boolean) ?? null;
    const marks: Marks = {
      items: scope.items.map((_, i) => Object.assign({}, ...layers.map((layer) => layer.items?.[i]))),
      edge_labels: scope.edges.map((_, i) => last((layer) => layer.edge_labels?.[i])),
      legend: layers.findLast((layer) => layer.legend)?.legend,
    };
    this.merged.set(scope, { layers, marks });
    return marks;
  }

  private askOverlays(): void {
    const shown = this.store.picture.shown.value;
    for (const name of ORDER) {
      const overlay = this.overlays.value[name];
      if (!overlay || !shown) continue;
      const asked = this.asked.get(overlay) ?? new WeakSet();
      this.asked.set(overlay, asked);
      for (const scope of shown.scopes.values()) {
        if (asked.has(scope)) continue;
        asked.add(scope);
        untracked(() => this.store.picture.twins.marks(scope, (whole) => overlay(whole, shown.options))).then(
          (marks) => this.keep(name, overlay, scope, marks),
          () => asked.delete(scope), // the picture stands without it, and a later change asks again
        );
      }
    }
  }

  /** Every open scope looks at each change, so answers that come close together make one change. */
  private keep(name: OverlayName, overlay: Overlay, scope: Scope, marks: Marks): void {
    if (this.arrived.push({ name, overlay, scope, marks }) > 1) return;
    const delay = this.store.picture.shown.peek()?.scopes.size ?? 0;
    const apply = () => {
      const answers = { ...this.answers.peek() };
      for (const each of this.arrived.splice(0)) {
        if (this.overlays.peek()[each.name] !== each.overlay) continue;
        answers[each.name] = (answers[each.name] ?? new WeakMap()).set(each.scope, each.marks);
      }
      this.answers.value = answers;
    };
    if (delay < MOST_SCOPES_MARKED_AT_ONCE) queueMicrotask(apply);
    else setTimeout(apply, delay);
  }

  private locatePins(): void {
    const options = this.store.options.value;
    for (const name of ORDER) {
      const pins = this.pins.value[name];
      if (!pins) continue;
      const nodes = pins.map((pin) => pin.path);
      const asking = nodes.length ? this.store.ask("locate", { options, nodes, scopes: [] }, { quiet: true }) : null;
      Promise.resolve(asking).then(
        (found) => {
          if (this.pins.peek()[name] !== pins || this.store.options.peek() !== options) return;
          const located = pins.flatMap((pin, i) => {
            const location = found?.nodes[i];
            return location && "box" in location ? [{ ...pin, location }] : [];
          });
          this.located.value = { ...this.located.peek(), [name]: located };
        },
        () => {},
      );
    }
  }
}
