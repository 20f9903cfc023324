import { useComputed, useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Canvas } from "../canvas/Canvas";
import { Decorations } from "../canvas/decorations";
import { Minimap } from "../canvas/Minimap";
import { Runs } from "../panels/run/runs";
import { SidePanel } from "../panels/SidePanel";
import { useStore } from "../store/hooks";
import { WalkBar } from "../walk/WalkBar";
import { keepFocusWithin } from "./focus";
import { Notices } from "./Notices";
import { StageControls } from "./StageControls";
import { Toolbar } from "./Toolbar";
import { useHostTheme } from "./theme";

const LEAST_DRAGGED_HEIGHT = 240;

/**
 * JupyterLab 4 matches its one-key shortcuts on the focused element itself, before it looks for the attribute that
 * suppresses them, so X would cut the cell. Saving and running a cell still get through.
 */
function keepFromHost(event: KeyboardEvent): void {
  const isTyping = (event.target as Element).matches("input, textarea");
  const isForHost = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter" && !isTyping);
  if (!isForHost) event.stopPropagation();
}

export function App() {
  const store = useStore();
  store.part(Decorations);
  store.part(Runs);
  const state = useComputed(() => {
    if (store.picture.failure.value) return "error";
    return store.pending.value > 0 || !store.picture.shown.value ? "loading" : "ready";
  });
  const root = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => keepFocusWithin(root.current as HTMLElement), []);
  // The trait changes once, when the drag ends.
  const dragged = useSignal<number | null>(null);
  const style = useComputed(() => `height:${dragged.value ?? store.traits.height.value}px`);

  function drag(event: PointerEvent) {
    const handle = event.currentTarget as HTMLElement;
    if (event.type === "pointerdown") handle.setPointerCapture(event.pointerId);
    const top = handle.parentElement?.getBoundingClientRect().top ?? 0;
    if (handle.hasPointerCapture(event.pointerId)) {
      dragged.value = Math.max(LEAST_DRAGGED_HEIGHT, Math.round(event.clientY - top + handle.offsetHeight / 2));
    }
  }

  function drop() {
    store.traits.height.value = dragged.value ?? store.traits.height.value;
    dragged.value = null;
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears what bubbles from its controls
    <div
      class="graphwidget"
      ref={root}
      data-state={state}
      data-theme={useHostTheme()}
      data-lm-suppress-shortcuts="true"
      // Else a click on a button in Safari, or on plain text anywhere, focuses the host's cell, and X cuts it.
      tabIndex={-1}
      onKeyDown={keepFromHost}
      style={style}
    >
      <Toolbar />
      <WalkBar />
      <div class="gw-body" data-no-graph={store.traits._start.value.node_count === 0 ? "" : undefined}>
        <div class="gw-picture">
          <div class="gw-stage">
            <Canvas />
            <Minimap />
            <Notices />
          </div>
          <StageControls />
        </div>
        {store.panelOpen.value && <SidePanel />}
      </div>
      <div
        class="gw-resize"
        title="Drag to resize"
        onPointerDown={drag}
        onPointerMove={drag}
        onLostPointerCapture={drop}
      />
    </div>
  );
}
