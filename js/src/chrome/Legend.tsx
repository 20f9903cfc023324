import { COLOURINGS } from "../canvas/colours";
import { swatchesOf } from "../canvas/swatches";
import { useStore } from "../store/hooks";

const EDGES = [
  ["data", "A solid edge is a tensor"],
  ["control", "A dashed edge is a dependency: it orders the work"],
  ["reference", "An amber edge is a variable that the op changes"],
];

export function Legend() {
  const store = useStore();
  const by = store.traits.color_by.value;
  return (
    <details class="gw-legend" open={by === "device" || by === "change" || by === "role"}>
      <summary class="gw-chip">Legend</summary>
      <div class="gw-sheet">
        <b>{COLOURINGS[by]}</b>
        <ul class="gw-swatches">
          {swatchesOf(store).map(([name, colour]) => (
            <li key={name}>
              <i style={`--gw-hue:${colour}`} />
              {name}
            </li>
          ))}
        </ul>
        {by === "family" && <Shapes />}
      </div>
    </details>
  );
}

function Shapes() {
  return (
    <ul class="gw-keys">
      <li>
        <i class="gw-key-op" />A node is an operation
      </li>
      <li>
        <i class="gw-key-scope" />A box is a name scope: double-click opens it
      </li>
      <li>
        <i class="gw-key-section" />A dashed box groups what belongs together
      </li>
      <li>
        <i class="gw-key-tag" />A tag is a constant or a shape that an op uses
      </li>
      {EDGES.map(([kind, text]) => (
        <li key={kind}>
          <i class={`gw-key-${kind}`} />
          {text}
        </li>
      ))}
      <li class="gw-muted">Drag to pan. Ctrl or ⌘ and the wheel, or a pinch, zooms.</li>
    </ul>
  );
}
