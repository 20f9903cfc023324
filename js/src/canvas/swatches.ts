import type { Store } from "../store/store";
import { FAMILY_HUES, hue, ROLE_HUES } from "./colours";

const CHANGES = ["added", "removed", "changed", "rewired"];

/** What each colour means, as a name and a CSS variable. With `onlyDrawn`, families and roles out of the picture go. */
export function swatchesOf(store: Store, onlyDrawn = false): Array<[string, string]> {
  const [by, shown] = [store.traits.color_by.value, store.picture.shown.value];
  if (by === "family" || by === "role") {
    const items = onlyDrawn ? [...(shown?.scopes.values() ?? [])].flatMap((scope) => scope.items) : null;
    const titles = by === "family" ? store.traits._start.value.family_titles : {};
    return Object.entries(by === "family" ? FAMILY_HUES : ROLE_HUES)
      .filter(([key]) => items?.some((item) => item[by] === key && !shown?.scopes.has(item.scope ?? "/")) ?? true)
      .map(([key, index]) => [titles[key] ?? key, hue(index)]);
  }
  if (by === "change") return CHANGES.map((change) => [change, `var(--gw-${change})`]);
  if (by === "device") {
    return ((shown && store.overlays.marksOf(shown.root).legend) ?? []).map((name, i) => [name, hue(i)]);
  }
  if (by === "error") {
    return [
      ["agrees", hue(2)],
      ["first to differ", "var(--gw-danger)"],
      ["differs", hue(1)],
      ["not compared", hue(8)],
    ];
  }
  if (by === "dead") {
    return [
      ["channels that are zero all over", hue(1)],
      ["none", hue(8)],
    ];
  }
  return [
    ["most in its scope", hue(1)],
    ["none", hue(8)],
  ];
}
