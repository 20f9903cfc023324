/**
 * A control that is removed or disabled drops the focus on the page, where the next key would edit the notebook.
 * This hands it to the nearest thing around the control that takes it, or else to the picture. Returns its undoing.
 */
export function keepFocusWithin(root: HTMLElement): () => void {
  let heirs: HTMLElement[] = [];
  const active = () => (root.getRootNode() as Document | ShadowRoot).activeElement;

  function remember(event: FocusEvent) {
    const path = event.composedPath() as HTMLElement[];
    heirs = path.slice(0, path.indexOf(root)).filter((each, i) => i === 0 || each.hasAttribute("tabindex"));
    heirs.push(root.querySelector(".gw-canvas") ?? root);
  }

  // Chromium also reports a removal as a loss of focus, just before the observer hears of it.
  const forgetSoon = () => setTimeout(() => root.contains(active()) || heirs.splice(0));

  const observer = new MutationObserver(() => {
    const holder = active();
    if (holder && holder !== document.body && !(root.contains(holder) && holder.matches(":disabled"))) return;
    heirs.find((heir) => heir.isConnected && !heir.matches(":disabled"))?.focus({ preventScroll: true });
  });
  observer.observe(root, { subtree: true, childList: true, attributeFilter: ["disabled"] });
  root.addEventListener("focusin", remember);
  root.addEventListener("focusout", forgetSoon);
  return () => observer.disconnect();
}
