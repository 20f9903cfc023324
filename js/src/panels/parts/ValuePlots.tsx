import { useLayoutEffect, useRef } from "preact/hooks";
import type { ValueHistogram, ValuePicture } from "../../protocol";

const ZERO = 127;
const NOT_FINITE = 255;
const TALLEST = 120;
const LARGEST_CELL = 18;

export function Histogram({ histogram: { counts, low, high } }: { histogram: ValueHistogram }) {
  const most = Math.max(...counts);
  // A bin that holds anything stays visible.
  const bars = counts.map((count, bin) => (count ? `M${bin + 0.06} 1v-${Math.max(count / most, 0.03)}h.88V1z` : ""));
  return (
    <figure class="gw-plot">
      <svg
        class="gw-histogram"
        viewBox={`0 0 ${counts.length} 1`}
        preserveAspectRatio="none"
        role="img"
        aria-label="Histogram"
      >
        <path d={bars.join("")} />
      </svg>
      <figcaption>
        <span>{low}</span>
        <span>histogram</span>
        <span>{high}</span>
      </figcaption>
    </figure>
  );
}

/** A heat map varies only in opacity, so that zero is the background of either theme. */
function paint(canvas: HTMLCanvasElement, { kind, width, height, pixels }: ValuePicture): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  const levels = Uint8Array.from(atob(pixels), (character) => character.charCodeAt(0));
  const style = getComputedStyle(canvas);
  const [negative, positive, odd] = [0, 1, 3].map((hue) => style.getPropertyValue(`--gw-hue-${hue}`));
  context.clearRect(0, 0, width, height);
  for (let at = 0; at < width * height; at++) {
    const level = levels[at] ?? ZERO;
    const heat = level === NOT_FINITE ? odd : level < ZERO ? negative : positive;
    context.globalAlpha = kind === "image" ? 1 : Math.min(1, Math.abs(level - ZERO) / ZERO);
    context.fillStyle = kind === "image" ? `rgb(${levels.subarray(at * 3, at * 3 + 3)})` : (heat ?? "");
    context.fillRect(at % width, Math.floor(at / width), 1, 1);
  }
}

export function Picture({ picture, tallest = TALLEST }: { picture: ValuePicture; tallest?: number }) {
  const { kind, width, height, low, high, thinned } = picture;
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => void (canvas.current && paint(canvas.current, picture)), [picture]);
  const cell = Math.min(LARGEST_CELL, tallest / height);
  // The cells of a heat map need not be square, so a tall one is widened.
  const least = kind === "heat" ? Math.min(width * LARGEST_CELL, TALLEST) : 0;
  const size = `width:${Math.max(width * cell, least)}px;height:${height * cell}px`;
  return (
    <figure class="gw-plot">
      <canvas
        ref={canvas}
        width={width}
        height={height}
        style={size}
        role="img"
        aria-label={kind === "heat" ? "Heat map" : "Image"}
      />
      <figcaption>
        <span>
          {low} {kind === "heat" ? <i class="gw-ramp" data-signed={low !== "0"} /> : "to"} {high}
        </span>
        {thinned && <span>evenly sampled</span>}
      </figcaption>
    </figure>
  );
}
