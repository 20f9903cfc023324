import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { IconButton } from "./Icon";

/** A button that drops down a sheet, which closes on a press elsewhere, on Escape, or when the focus leaves it. */
export function Menu({
  icon,
  label,
  children,
}: {
  icon: "options" | "download";
  label: string;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  const menu = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!open) return;
    const closeIfOutside = (event: Event) => event.composedPath().includes(menu.current as Node) || setOpen(false);
    document.addEventListener("pointerdown", closeIfOutside, true);
    return () => document.removeEventListener("pointerdown", closeIfOutside, true);
  }, [open]);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears what bubbles from its controls
    <div
      class="gw-menu"
      ref={menu}
      // Safari gives the focus not to a clicked button but to the nearest thing around it that takes it.
      tabIndex={-1}
      onFocusOut={(event) => event.currentTarget.contains(event.relatedTarget as Node) || setOpen(false)}
      onKeyDown={(event) => {
        if (event.key !== "Escape") return;
        event.currentTarget.querySelector("button")?.focus();
        setOpen(false);
      }}
    >
      <IconButton icon={icon} label={label} pressed={open} onClick={() => setOpen(!open)} />
      {open && <div class="gw-sheet">{children}</div>}
    </div>
  );
}
