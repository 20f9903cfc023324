import { effect } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { useStore } from "../store/hooks";
import { Culling } from "./culling";
import { Keyboard } from "./keyboard";
import { Presses } from "./presses";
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
  const presses = useMemo(() => new Presses(), []);
  const scene = stage.scene.value;
  useLayoutEffect(() => {
    if (!scene || !stage.svg) return;
    const [culling, { viewport }] = [new Culling(scene, stage.svg), stage];
    return effect(() => culling.follow(viewport.visible, viewport.transform.value.k, stage.selectedKey.value));
  }, [scene, stage.backlog.completions.value]);

  const attribute = (event: Event, name: string) => (event.target as Element).closest(`[${name}]`)?.getAttribute(name);
  const spotAt = (event: Event) => scene?.atlas.get(attribute(event, "data-key") ?? "");
  const isToggle = (event: Event) => !!(event.target as Element).closest(".gw-toggle");

  const scopeAt = (event: Event) => spotAt(event)?.box.item.scope ?? null;

  /** An event that a script or a screen reader sends has no presses before it. */
  function openScope(event: MouseEvent) {
    const path = event.detail === 0 ? scopeAt(event) : presses.takeScope();
    if (!path) return;
    if (event.shiftKey) store.traits.entered.value = path;
    else store.picture.toggle(path);
  }

  function onClick(event: MouseEvent) {
    const spot = spotAt(event);
    const hub = scene?.atlas.get(attribute(event, "data-hub") ?? "");
    const tag = (event.target as Element).closest(".gw-tag [data-node]")?.getAttribute("data-node");
    const path = tag ?? attribute(event, "data-tensor");
    if (isToggle(event) || (event.detail > 0 && presses.isRepeat)) openScope(event);
    else if (hub) {
      stage.choose(hub);
      stage.viewport.bringIntoView(stage.rectOf(hub));
    } else if (path) store.select(path, store.traits.tab.peek() === "run" ? "run" : "node");
    else if (spot) stage.choose(spot);
    else store.select(null);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (!store.part(Keyboard).press(event)) return;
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
      onDblClick={openScope}
      onMouseDownCapture={(event) => event.button === 0 && presses.press(event, scopeAt(event))}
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
