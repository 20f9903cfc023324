import type { FedImage } from "../../protocol";
import { Picture } from "../parts/ValuePlots";

const SCALES = [
  "0..1",
  "0..255",
  "-1..1",
  "ImageNet means",
  "ImageNet means and deviations",
] as const satisfies ReadonlyArray<FedImage["scale"]>;

interface Props {
  image: FedImage;
  text: string;
  onChange(text: string): void;
}

/** The picture as it is fed. The choices are written into the field's text, so that a run records them. */
export function ImageOptions({ image, text, onChange }: Props) {
  const [file, ...words] = text.split("|").map((word) => word.trim());
  const has = (wanted: string) => words.some((word) => word.toLowerCase() === wanted.toLowerCase());
  const current = { scale: SCALES.find(has), bgr: has("BGR"), inverted: has("inverted") };
  const change = (changed: Partial<typeof current>) => {
    const { scale, bgr, inverted } = { ...current, ...changed };
    onChange([file, scale, bgr && "BGR", inverted && "inverted"].filter(Boolean).join(" | "));
  };
  return (
    <div class="gw-fed-image">
      <Picture picture={image.picture} tallest={72} />
      <div>
        {image.scale && (
          <label>
            Scale
            <select
              class="gw-field"
              value={current.scale ?? image.scale}
              onChange={({ currentTarget }) => change({ scale: SCALES[currentTarget.selectedIndex] })}
            >
              {SCALES.map((scale) => (
                <option key={scale}>{scale}</option>
              ))}
            </select>
          </label>
        )}
        {image.bgr !== null && (
          <label>
            <input type="checkbox" checked={current.bgr} onChange={() => change({ bgr: !current.bgr })} />
            Blue first (BGR)
          </label>
        )}
        <label>
          <input type="checkbox" checked={current.inverted} onChange={() => change({ inverted: !current.inverted })} />
          Inverted
        </label>
      </div>
    </div>
  );
}
