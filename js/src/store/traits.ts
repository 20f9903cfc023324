import type { AnyModel } from "@anywidget/types";
import { type Signal, signal } from "@preact/signals";
import type { Traits } from "../protocol";

export type TraitSignals = { readonly [Name in keyof Traits]: Signal<Traits[Name]> };

/** One signal per trait, made on first use. Writing to it sets the trait, and it follows the trait. */
export function bindTraits(model: AnyModel, closed: AbortSignal, isConnected: () => boolean): TraitSignals {
  const signals = new Map<string, Signal<unknown>>();
  const unsaved = new Map<string, unknown>();

  // Traits that change together go in one message, after the requests that the user is waiting for.
  function save() {
    const changes = [...unsaved];
    unsaved.clear();
    for (const [name, value] of changes) model.set(name, value);
    if (isConnected()) model.save_changes();
  }

  function bind(name: string): Signal<unknown> {
    const bound = signal<unknown>(model.get(name));
    const differs = () => bound.peek() !== model.get(name) && !sameJson(bound.peek(), model.get(name));
    const follow = () => {
      // Until a change is sent, the kernel's echo of the one before would undo it.
      if (!unsaved.has(name) && differs()) bound.value = model.get(name);
    };
    const stopWriting = bound.subscribe((value) => {
      if (isKernels(name) || !(unsaved.has(name) || differs())) return;
      if (unsaved.size === 0) setTimeout(save);
      unsaved.set(name, value);
    });
    model.on(`change:${name}`, follow);
    closed.addEventListener("abort", () => {
      stopWriting();
      model.off(`change:${name}`, follow);
    });
    signals.set(name, bound);
    return bound;
  }

  return new Proxy({} as TraitSignals, { get: (_, name: string) => signals.get(name) ?? bind(name) });
}

function isKernels(name: string): boolean {
  return name.startsWith("_") && name !== "_step";
}

function sameJson(first: unknown, second: unknown): boolean {
  return JSON.stringify(first) === JSON.stringify(second);
}
