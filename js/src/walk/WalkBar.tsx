import { useStore } from "../store/hooks";
import { drawCaption } from "./caption";
import { Walk } from "./walk";

const MOVES: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageUp: -1,
  PageDown: 1,
  Home: -Infinity,
  End: Infinity,
};

export function WalkBar() {
  const walk = useStore().part(Walk);
  const [stops, position] = [walk.stops.value, walk.position.value];
  if (stops.length === 0) return null;
  const [isFirst, isLast] = [position === 0, position === stops.length - 1];

  function onKeyDown(event: KeyboardEvent) {
    const move = MOVES[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    event.preventDefault();
    walk.go(walk.position.peek() + move);
  }

  // The buttons are not `disabled` at the ends, where they would lose the focus.
  return (
    <section class="gw-walk" aria-label="Guided walk" tabIndex={-1} onKeyDown={onKeyDown}>
      <div class="gw-captions" aria-live="polite">
        {stops.map(({ caption }, i) => (
          <div key={i} class="gw-walk-caption" aria-hidden={i !== position}>
            {drawCaption(caption)}
          </div>
        ))}
      </div>
      <div class="gw-walk-buttons">
        <button
          type="button"
          class="gw-button"
          aria-disabled={isFirst}
          onClick={() => isFirst || walk.go(position - 1)}
        >
          Back
        </button>
        <button type="button" class="gw-button gw-plain" title="Return to this stop" onClick={() => walk.go(position)}>
          {position + 1} of {stops.length}
        </button>
        <button
          type="button"
          class="gw-button gw-primary"
          aria-disabled={isLast}
          onClick={() => isLast || walk.go(position + 1)}
        >
          Next
        </button>
      </div>
    </section>
  );
}
