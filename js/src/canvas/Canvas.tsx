import { effect } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useStore } from "../store/hooks";
import { Culling } from "./culling";
import { pressKey } from "./keyboard";
import { ScopeView } from "./ScopeView";
import { Stage } from "./stage";

const MOST_HOVERED_BOXES = 120;

export function Canvas() {
  const store = useStore();
  const stage = store.part(Stage);
  const [frame, world] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  useLayoutEffect(() => {
    if (frame.current && world.current) return stage.viewport.attach(frame.current, world.current);
  }, [stage]);
  const scene = stage.scene.value;
  useLayoutEffect(() => {
    if (!scene || !stage.svg) return;
    const [culling, { viewport }] = [new Culling(scene, stage.svg), stage];
    return effect(() => culling.follow(viewport.visible, viewport.transform.value.k, stage.selectedKey.value));
  }, [scene]);

  const attribute = (event: Event, name: string) => (event.target as Element).closest(`[${name}]`)?.getAttribute(name);
  const spotAt = (event: Event) => scene?.atlas.get(attribute(event, "data-key") ?? "");
  const isToggle = (event: Event) => !!(event.target as Element).closest(".gw-toggle");

  function onClick(event: MouseEvent) {
    const spot = spotAt(event);
    const hub = scene?.atlas.get(attribute(event, "data-hub") ?? "");
    const tag = (event.target as Element).closest(".gw-tag [data-node]")?.getAttribute("data-node");
    const path = tag ?? attribute(event, "data-tensor");
    if (event.detail > 1) return;
    if (isToggle(event) && spot?.box.item.scope) store.picture.toggle(spot.box.item.scope);
    else if (hub) {
      stage.choose(hub);
      stage.viewport.bringIntoView(stage.rectOf(hub));
    } else if (path) store.select(path, store.traits.tab.peek() === "run" ? "run" : "node");
    else if (spot) stage.choose(spot);
    else store.select(null);
  }

  function onDblClick(event: MouseEvent) {
    const path = spotAt(event)?.box.item.scope;
    if (!path || isToggle(event)) return;
    if (event.shiftKey) store.traits.entered.value = path;
    else store.picture.toggle(path);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (!pressKey(event, store, stage)) return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <div
      class="gw-canvas"
      ref={frame}
      role="tree"
      aria-label="Graph. Arrow keys follow edges, and Enter opens a scope."
      tabIndex={0}
      onClick={onClick}
      onDblClick={onDblClick}
      onKeyDown={onKeyDown}
      // d3-zoom swallows the press that would focus it.
      onPointerDown={() => frame.current?.focus({ preventScroll: true })}
    >
      <div class="gw-world" ref={world}>
        <svg
          role="none"
          width="1"
          height="1"
          ref={(svg) => {
            stage.svg = svg;
          }}
          data-small={scene && scene.atlas.size <= MOST_HOVERED_BOXES ? "" : undefined}
          data-animated={scene?.animated ? "" : undefined}
        >
          {scene && (
            <g key={scene.identity} class="gw-origin" style={`transform:translate(${scene.origin.join("px,")}px)`}>
              <ScopeView placed={scene.root} />
            </g>
          )}
        </svg>
      </div>
    </div>
  );
}
