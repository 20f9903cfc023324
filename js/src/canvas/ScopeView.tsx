import { computed } from "@preact/signals";
import { useMemo } from "preact/hooks";
import type { PlacedScope } from "../layout/scene";
import type { Mark } from "../protocol";
import { useStore } from "../store/hooks";
import { BoxView } from "./BoxView";
import { paintOf } from "./colours";
import { Edges } from "./Edges";
import { Stage } from "./stage";

/** Draws one open scope. It draws again only if its layout, or something marked or selected in it, changes. */
export function ScopeView({ placed }: { placed: PlacedScope }) {
  const store = useStore();
  const stage = store.part(Stage);
  const state = useScopeState(placed);
  const { marks, colouring } = state;
  const waits = useMemo(() => computed(() => stage.backlog.waiting.value.has(placed)), [placed]).value;
  return useMemo(() => {
    if (waits) return null;
    const [pinned, key] = [store.overlays.pinned.peek(), stage.selectedKey.peek()];
    const location = store.picture.selection.peek();
    const itemMarks = placed.boxes.map((box, i): Mark => ({ ...marks.items?.[i], ...pinned.get(box.key) }));
    // New elements fade in, while the boxes glide to their places.
    const edgesKey = stage.scene.peek()?.animated ? layoutId(placed) : "edges";
    return (
      <>
        <Edges key={edgesKey} placed={placed} marks={marks} itemMarks={itemMarks} stage={stage} />
        {placed.boxes.map((box, i) => (
          <BoxView
            key={box.key}
            box={box}
            mark={itemMarks[i] ?? {}}
            paint={paintOf(box.item, itemMarks[i] ?? {}, colouring)}
            selection={box.key !== key ? null : location?.box === key ? location.node : ""}
            measure={stage.measure}
          >
            {box.inner && <ScopeView placed={box.inner} />}
          </BoxView>
        ))}
      </>
    );
  }, [placed, marks, colouring, state.local, waits]);
}

/** Each part is computed apart from the component, so a change elsewhere in the picture does not wake it. */
function useScopeState(placed: PlacedScope) {
  const store = useStore();
  const stage = store.part(Stage);
  const { marks, local } = useMemo(() => {
    const describe = () => {
      const [pinned, key, edges] = [store.overlays.pinned.value, stage.selectedKey.value, stage.selectedEdges.value];
      const node = store.picture.selection.value?.node;
      return JSON.stringify([
        placed.boxes.flatMap((box, i) => (pinned.has(box.key) ? [i, pinned.get(box.key)] : [])),
        placed.boxes.flatMap((box, i) => (box.key === key ? [i, node] : [])),
        placed.edges.flatMap((edge, i) => (edges.has(edge) ? i : [])),
      ]);
    };
    return { marks: computed(() => store.overlays.marksOf(placed.scope)), local: computed(describe) };
  }, [placed]);
  return { marks: marks.value, colouring: store.traits.color_by.value, local: local.value };
}

function layoutId({ width, height, edges }: PlacedScope): string {
  return `edges ${width} ${height} ${edges.length}`;
}
