import type { Stage } from "./stage";

// Written out as attributes, so that the file needs no CSS and opens the same in any program.
const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "opacity"];
const TEXT = ["font-family", "font-size", "font-weight", "paint-order"];
const GEOMETRY = new Set(["x", "y", "width", "height", "rx", "d", "transform", "text-anchor"]);
const SVG = "http://www.w3.org/2000/svg";
const PNG_SCALE = 2;
/** Browsers refuse a canvas much past these. */
const MOST_PNG_SIDE = 16_000;
const MOST_PNG_PIXELS = 64_000_000;

/** All that is open, as a standalone SVG document. */
export function pictureSvg(stage: Stage): string {
  const { width, height } = stage.bounds;
  const file = document.createElementNS(SVG, "svg");
  const attributes = { width: Math.ceil(width), height: Math.ceil(height), viewBox: `0 0 ${width} ${height}` };
  for (const [name, value] of Object.entries(attributes)) file.setAttribute(name, String(value));
  const root = stage.svg?.closest(".graphwidget");
  const background = file.appendChild(document.createElementNS(SVG, "rect"));
  background.setAttribute("width", "100%");
  background.setAttribute("height", "100%");
  background.setAttribute("fill", root ? plainColour(getComputedStyle(root).backgroundColor) : "#fff");

  const waiting = [...(stage.svg?.firstElementChild?.children ?? [])].map((source): [Element, Element] => [
    source,
    file,
  ]);
  for (const [source, parent] of waiting) {
    if (source.tagName === "title" || source.matches(".gw-toggle > rect")) continue;
    const copy = parent.appendChild(flatCopy(source));
    for (const child of source.children) waiting.push([child, copy]);
  }
  return new XMLSerializer().serializeToString(file);
}

function flatCopy(source: Element): Element {
  if (source.matches(".gw-inside")) return document.createElementNS(SVG, "g");
  const copy = document.createElementNS(SVG, source.tagName);
  for (const { name, value } of source.attributes) if (GEOMETRY.has(name)) copy.setAttribute(name, value);
  const moved = (source as SVGElement).style.transform;
  if (moved) copy.setAttribute("transform", moved.replaceAll("px", ""));
  const style = getComputedStyle(source);
  const names = source.tagName === "g" ? ["opacity"] : source.tagName === "text" ? [...PAINT, ...TEXT] : PAINT;
  for (const name of names) {
    // Edges fade in, and must not be caught half way.
    const value = name === "opacity" && source.matches(".gw-edges") ? "1" : style.getPropertyValue(name);
    const isDefault =
      (name.endsWith("opacity") && value === "1") || (name !== "fill" && /^(none|normal|miter)$/.test(value));
    if (!isDefault) copy.setAttribute(name, name === "fill" || name === "stroke" ? plainColour(value) : value);
  }
  const text = [...source.childNodes]
    .filter((node) => node.nodeType === Node.TEXT_NODE)
    .map((node) => node.textContent);
  // XML cannot hold control characters, which a name can.
  copy.append(text.join("").replace(/\p{Cc}/gu, "\ufffd"));
  return copy;
}

/** Mixed colours compute to `color(srgb ...)`, which few SVG programs read. */
function plainColour(colour: string): string {
  const parts = colour.match(/^color\(srgb ([\d.e-]+) ([\d.e-]+) ([\d.e-]+)/)?.slice(1);
  return parts ? `rgb(${parts.map((part) => Math.round(Number(part) * 255)).join(",")})` : colour;
}

export async function picturePng(stage: Stage, mostPixels = MOST_PNG_PIXELS): Promise<Blob> {
  const { width, height } = stage.bounds;
  const scale = Math.min(PNG_SCALE, MOST_PNG_SIDE / Math.max(width, height), Math.sqrt(mostPixels / (width * height)));
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(pictureSvg(stage))}`;
  await image.decode();
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/png" });
}

export function download(content: Blob, name: string): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
