import { useState } from "preact/hooks";
import { hue } from "../../canvas/colours";
import type { Gallery, Plot, Tile } from "../../protocol";

type GalleryPlace = Record<"item" | "page", number>;

/** A click makes a tile as wide as the panel. */
export function Tiles({ tiles, columns, smooth }: { tiles: Tile[]; columns: number; smooth?: boolean }) {
  const [large, setLarge] = useState<string>();
  return (
    <div class="gw-tiles" style={`--columns:${columns}`} data-smooth={smooth}>
      {tiles.map(({ label, title, url }, at) => (
        <button
          key={at}
          type="button"
          title={title}
          aria-pressed={label === large}
          onClick={() => setLarge(label === large ? undefined : label)}
        >
          <img src={url} alt={title} />
          <span>{label === large && !smooth ? title : label}</span>
        </button>
      ))}
    </div>
  );
}

function Lines({ plot: { lines, length, low, high } }: { plot: Plot }) {
  return (
    <figure class="gw-plot gw-lines">
      <figcaption>
        <span>{high}</span>
        <span>
          {lines.length > 1 &&
            lines.map(({ label }, at) => (
              <b key={label} style={`color:${hue(at)}`}>
                {" "}
                ━ {label}
              </b>
            ))}
        </span>
      </figcaption>
      <svg viewBox={`0 -1 ${length - 1} 1`} preserveAspectRatio="none" role="img" aria-label="Sequence">
        {lines.map(({ label, points }, at) => (
          <polyline key={label} stroke={hue(at)} points={points.map(([x, y]) => `${x},${-y}`).join(" ")} />
        ))}
      </svg>
      <figcaption>
        <span>{low}</span>
        <span>positions 0 to {length - 1}</span>
      </figcaption>
    </figure>
  );
}

interface Props {
  gallery: Gallery;
  place: GalleryPlace;
  onPlace: (place: GalleryPlace) => void;
}

export function GalleryView({ gallery, place, onPlace }: Props) {
  const { title, note, tiles, columns, plot, pages, items, item_name } = gallery;
  const chooser = (key: keyof GalleryPlace, name: string, count: number, first: number) =>
    count > 1 && (
      <label class="gw-slicer gw-muted gw-fine">
        {name}{" "}
        <input
          type="number"
          min={first}
          max={count - 1 + first}
          style={{ width: `${String(count).length + 4}ch` }}
          value={place[key] + first}
          onInput={({ currentTarget: { valueAsNumber: at } }) =>
            at >= first && onPlace({ ...place, [key]: Math.min(Math.trunc(at) - first, count - 1) })
          }
        />
        {first > 0 && ` of ${count}`}
      </label>
    );
  return (
    <div class="gw-value">
      <div class="gw-value-head">
        <b class="gw-grow">{title}</b>
        {chooser("item", item_name, items, 0)}
        {chooser("page", "Page", pages, 1)}
      </div>
      {plot ? <Lines plot={plot} /> : <Tiles tiles={tiles} columns={columns} />}
      <small class="gw-muted">
        {note} {!plot && "Each has its own scale. Click one to enlarge it."}
      </small>
    </div>
  );
}
