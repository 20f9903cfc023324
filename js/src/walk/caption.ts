import { type ComponentChild, h } from "preact";
import type { Markup } from "../protocol";

const TAGS = new Set("p strong em s code pre ul ol li blockquote br hr".split(" "));
const FOLLOWED_LINK = /^(https?:\/\/|mailto:)/i;
const MOST_DEPTH = 40;

/** Anyone may have edited a saved state, so of what it holds only known tags, plain links and text are drawn. */
export function drawCaption(parts: unknown, depth = 0): ComponentChild[] {
  if (!Array.isArray(parts) || depth > MOST_DEPTH) return [];
  return parts.map((part: string | Markup | null) => {
    if (typeof part === "string" || !part) return part || null;
    const { tag, href, start } = part;
    const children = drawCaption(part.children, depth + 1);
    if (tag === "a" && typeof href === "string" && FOLLOWED_LINK.test(href)) {
      return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);
    }
    if (typeof tag === "string" && /^h[1-6]$/.test(tag)) return h("h4", null, children);
    if (!TAGS.has(tag)) return children;
    return h(tag, tag === "ol" && Number.isInteger(start) ? { start } : null, children);
  });
}
