import type { VNode } from "preact";
import { expect, test } from "vitest";
import { drawCaption } from "../src/walk/caption";

function spell(drawn: unknown): string {
  if (Array.isArray(drawn)) return drawn.map(spell).join("");
  if (typeof drawn === "string" || drawn === null) return drawn ?? "";
  const { type, props } = drawn as VNode<Record<string, unknown>>;
  const { children, ...attributes } = props;
  return `${[type, ...Object.keys(attributes)].join(" ")}(${spell(children)})`;
}

test("known tags and web links are drawn", () => {
  const link = { tag: "a", href: "HTTPS://example.com", children: ["b"] };
  expect(spell(drawCaption([{ tag: "p", children: ["a", link] }]))).toBe("p(aa href target rel(b))");
});

test.each([
  [{ tag: "script", children: ["a"] }, "a"],
  [{ tag: "img", src: "https://example.com/a.png", children: [] }, ""],
  [{ tag: "a", href: " javascript:alert(1)//https://", children: ["a"] }, "a"],
  [{ tag: "a", href: ["https://example.com"], children: ["a"] }, "a"],
  [{ tag: "p", onclick: "alert(1)", dangerouslySetInnerHTML: { __html: "<b>" }, children: "a" }, "p()"],
  [{ type: "iframe", props: {} }, ""],
  [null, ""],
])("an edited state's %j is only text", (part, expected) => {
  expect(spell(drawCaption([part]))).toBe(expected);
});
