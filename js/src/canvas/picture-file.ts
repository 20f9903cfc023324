import type { Store } from "../store/store";
import { COLOURINGS } from "./colours";
import { Stage } from "./stage";
import { swatchesOf } from "./swatches";

// Written out as attributes, so that the file needs no CSS and opens the same in any program.
const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "opacity"];
const TEXT = ["font-family", "font-size", "font-weight", "paint-order"];
const GEOMETRY = new Set(["x", "y", "width", "height", "rx", "d", "transform", "text-anchor"]);
const SVG = "http://www.w3.org/2000/svg";
const PNG_SCALE = 2;
/** Browsers refuse a canvas much past these. */
const MOST_PNG_SIDE = 16_000;
const MOST_PNG_PIXELS = 64_000_000;
const LEGEND = { margin: 12, row: 18, swatch: 18, gap: 6, leastWidth: 320 };

interface PictureFile {
  svg: string;
  width: number;
  height: number;
}

/** All that is open, with a legend below it, as a standalone SVG document. */
export function pictureSvg(store: Store): PictureFile {
  const stage = store.part(Stage);
  const style = getComputedStyle(stage.svg?.closest(".graphwidget") ?? document.body);
  const file = document.createElementNS(SVG, "svg");
  draw(file, "rect", { width: "100%", height: "100%", fill: plainColour(style.backgroundColor) });
  const width = Math.ceil(Math.max(stage.bounds.width, LEGEND.leastWidth));
  copyPicture(stage, draw(file, "g", { transform: `translate(${(width - stage.bounds.width) / 2} 0)` }));
  const height = Math.ceil(drawLegend(store, file, style, stage.bounds.height, width));
  for (const [name, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` })) {
    file.setAttribute(name, String(value));
  }
  return { svg: new XMLSerializer().serializeToString(file), width, height };
}

function draw(parent: Element, tag: string, attributes: Record<string, string | number>): Element {
  const element = parent.appendChild(document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

function copyPicture(stage: Stage, into: Element): void {
  // The file looks as the picture does from near, however far out the user has zoomed.
  const far = stage.svg?.closest("[data-far]");
  far?.removeAttribute("data-far");
  const waiting = [...(stage.svg?.firstElementChild?.children ?? [])].map((source): [Element, Element] => [
    source,
    into,
  ]);
  for (const [source, parent] of waiting) {
    if (source.tagName === "title" || source.matches(".gw-toggle > rect")) continue;
    const copy = parent.appendChild(flatCopy(source));
    for (const child of source.children) waiting.push([child, copy]);
  }
  far?.setAttribute("data-far", "");
}

/** Returns where the legend ends. */
function drawLegend(store: Store, file: Element, style: CSSStyleDeclaration, top: number, width: number): number {
  const { margin, row, swatch, gap } = LEGEND;
  const resolve = (variable: string) => style.getPropertyValue(variable.slice("var(".length, -1));
  const font = { "font-family": style.fontFamily, "font-size": 10.5, fill: resolve("var(--gw-muted)") };
  const heading: [string, string] = [`${COLOURINGS[store.traits.color_by.peek()]}:`, ""];
  let [x, y] = [margin, top];
  for (const [name, colour] of [heading, ...swatchesOf(store, true)]) {
    const indent = colour ? swatch + gap : 0;
    const length = indent + store.part(Stage).measure(name, "detail");
    if (x > margin && x + length > width - margin) [x, y] = [margin, y + row];
    const paint = colour && resolve(colour);
    if (paint)
      draw(file, "rect", { x, y, width: swatch, height: 11, rx: 5, fill: paint, "fill-opacity": 0.25, stroke: paint });
    draw(file, "text", { x: x + indent, y: y + 9.5, ...font }).append(printable(name));
    x += length + margin;
  }
  return y + row + gap;
}

/** XML cannot hold control characters, which a name can. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, "\ufffd");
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
  copy.append(printable(text.join("")));
  return copy;
}

/** Mixed colours compute to `color(srgb ...)`, which few SVG programs read. */
function plainColour(colour: string): string {
  const parts = colour.match(/^color\(srgb ([\d.e-]+) ([\d.e-]+) ([\d.e-]+)/)?.slice(1);
  return parts ? `rgb(${parts.map((part) => Math.round(Number(part) * 255)).join(",")})` : colour;
}

/** A `scale` below 1 means that the picture had to shrink. */
export async function picturePng(store: Store, mostPixels = MOST_PNG_PIXELS): Promise<{ png: Blob; scale: number }> {
  await store.part(Stage).backlog.done;
  const { svg, width, height } = pictureSvg(store);
  const scale = Math.min(PNG_SCALE, MOST_PNG_SIDE / Math.max(width, height), Math.sqrt(mostPixels / (width * height)));
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return { png: await canvas.convertToBlob({ type: "image/png" }), scale };
}

export function download(content: Blob, name: string): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
