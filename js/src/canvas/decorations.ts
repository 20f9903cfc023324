import { computed, effect, untracked } from "@preact/signals";
import type { Pin } from "../store/overlays";
import type { Store } from "../store/store";
import { isOfRun } from "./colours";

/** Keeps the overlays that need no tab in step with the traits. None of them holds up the picture. */
export class Decorations {
  constructor(store: Store) {
    const { overlays, traits } = store;
    const quiet = { quiet: true };
    const drawn = computed(() => (store.picture.shown.value ? store.generation.value : null));
    const stops = [
      effect(() => {
        if (drawn.value === null) return;
        overlays.set("shapes", ({ path }, options) => store.ask("shapes", { options, path }, quiet));
      }),
      effect(() => {
        // Other colourings bring badges of their own.
        const isWanted = () => ["family", "role"].includes(traits.color_by.value);
        overlays.pin("endpoints", []);
        if (drawn.value === null || !isWanted()) return;
        untracked(() => store.ask("landmarks", {}, quiet)).then(
          ({ pins }) => isWanted() && overlays.pin("endpoints", pins),
          () => {},
        );
      }),
      effect(() => {
        const by = traits.color_by.value;
        // The Run tab colours by its run, and the rest need no more than the scope says.
        if (isOfRun(by)) return;
        const local = by === "family" || by === "role" || drawn.value === null;
        overlays.set("colour", local ? null : ({ path }, options) => store.ask("colours", { options, path, by }));
      }),
      effect(() => {
        const [way, node] = [store.trace.value, traits.selected.value];
        overlays.set(
          "trace",
          way && node ? ({ path }, options) => store.ask("trace", { options, path, node, way }) : null,
        );
      }),
      effect(() => {
        const lit = traits.highlighted.value.map((path): Pin => ({ path, tone: "lit" }));
        const notes = Object.entries(traits.notes.value).map(([path, badge]): Pin => ({ path, badge, tone: "note" }));
        overlays.pin("author", [...notes, ...lit]);
      }),
    ];
    for (const stop of stops) store.closed.addEventListener("abort", stop);
  }
}
