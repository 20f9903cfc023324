import { effect } from "@preact/signals";
import { overlaps } from "../layout/sizes";
import type { Store } from "../store/store";
import { Stage } from "./stage";

/** The kernel takes long enough over a scope this large for the user to notice. */
const FEWEST_NODES = 2000;
const MOST_SCOPES = 4;
const SCOPES_AFTER_MS = 100;
/** With more boxes in sight, they are too small to pick from. */
const MOST_IN_SIGHT = 50;
const IN_SIGHT_AFTER_MS = 300;
const QUIET = { quiet: true };

/** While nothing else is going on, gets ready for the next click. */
export function prefetch(store: Store): void {
  const stage = store.part(Stage);
  const stops = [effect(() => prepareLargeScopes(store, stage)), effect(() => fetchInSight(store, stage))];
  for (const stop of stops) store.closed.addEventListener("abort", stop);
}

function prepareLargeScopes(store: Store, stage: Stage) {
  const shown = store.picture.shown.value;
  if (!shown) return;
  const closed = [...shown.scopes.values()]
    .flatMap((scope) => scope.items)
    .filter(
      ({ scope, count, kind }) => scope && !shown.scopes.has(scope) && (count >= FEWEST_NODES || kind === "stack"),
    )
    // People open the model before what trains it.
    .sort((a, b) => +(b.role === "model") - +(a.role === "model") || b.count - a.count)
    .slice(0, MOST_SCOPES);
  let isCurrent = true;
  const prepareEach = async () => {
    for (const item of closed) {
      if (!isCurrent) return;
      const scope = await store.ask("scope", { options: shown.options, path: item.scope ?? "" }, QUIET);
      if (isCurrent) stage.layOutAhead(item, scope);
    }
  };
  const timer = setTimeout(() => prepareEach().catch(() => {}), SCOPES_AFTER_MS);
  return () => {
    isCurrent = false;
    clearTimeout(timer);
  };
}

/** The details of the nodes in sight, and the insides of the small scopes, in one message. */
function fetchInSight(store: Store, stage: Stage) {
  const [scene, seen] = [stage.scene.value, stage.viewport.visible];
  const timer = setTimeout(() => {
    const options = store.picture.shown.peek()?.options;
    const inSight = [...(scene?.atlas.values() ?? [])].filter(
      (spot) => !spot.box.inner && overlaps(stage.rectOf(spot), seen),
    );
    if (!options || inSight.length > MOST_IN_SIGHT || store.source.kernel.peek() !== "live") return;
    let room = FEWEST_NODES;
    for (const { node, scope, count, kind } of inSight.map((spot) => spot.box.item)) {
      if (node !== null) store.ask("node", { path: node, more: 0 }, QUIET).catch(() => {});
      if (scope === null || kind === "stack" || count >= room) continue;
      room -= count;
      store.ask("scope", { options, path: scope }, QUIET).catch(() => {});
    }
  }, IN_SIGHT_AFTER_MS);
  return () => clearTimeout(timer);
}
