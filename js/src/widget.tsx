import type { AnyModel, RenderProps } from "@anywidget/types";
import { render as draw } from "preact";
import { prefetch } from "./canvas/prefetch";
import { App } from "./chrome/App";
import { Runs } from "./panels/run/runs";
import type { Traits } from "./protocol";
import { CombinedSource } from "./source/combined";
import { DISCONNECTED } from "./source/connection";
import { keepOptionsDrawable } from "./source/fallback";
import { KernelSource } from "./source/kernel";
import { Snapshot, STATE_VERSION } from "./source/snapshot";
import { reportPictures } from "./source/static-picture";
import { StoreContext } from "./store/hooks";
import { Store } from "./store/store";
import { bindTraits } from "./store/traits";

declare const STYLES: string;

function render({ model, el }: Pick<RenderProps, "model" | "el">): () => void {
  const { version } = model.get("_start") as Traits["_start"];
  if (version > STATE_VERSION) {
    draw(<TooNew version={version} />, el);
    return () => draw(null, el);
  }
  const closing = new AbortController();
  const kernel = new KernelSource(model, el);
  const traits = bindTraits(model, closing.signal, () => kernel.kernel.peek() !== "absent");
  const snapshot = new Snapshot(traits);
  const source = new CombinedSource(kernel, snapshot, traits);
  const store = new Store(traits, source, closing.signal);
  keepOptionsDrawable(store, snapshot);
  draw(
    <StoreContext.Provider value={store}>
      <style>{STYLES + hidingRule(traits._still_class.peek())}</style>
      <App />
    </StoreContext.Provider>,
    el,
  );
  reportPictures(store);
  prefetch(store);
  return () => {
    store.part(Runs).abandon();
    draw(null, el);
    closing.abort();
    source.close();
  };
}

/** The cell's still picture stands in for the widget, so it goes while the widget is there. */
function hidingRule(stillClass: string): string {
  const still = `.${CSS.escape(stillClass)}`;
  return stillClass && `${still},.jp-OutputArea-child:has(${still}):not(:has(.graphwidget)){display:none!important}`;
}

function TooNew({ version }: { version: number }) {
  return (
    <p class="graphwidget" data-state="error" role="alert">
      This graph was saved by a newer graphwidget, in state version {version}. This one reads up to version{" "}
      {STATE_VERSION}. Upgrade graphwidget, or run the cell again.
    </p>
  );
}

/** Shows traits that were saved, for a page with no widget manager and no kernel. */
export function showSaved(saved: Traits, el: HTMLElement): void {
  const values = new Map(Object.entries(saved));
  const nothing = () => {};
  const model = {
    get: (name: string) => values.get(name),
    set: (name: string, value: unknown) => values.set(name, value),
    on: nothing,
    off: nothing,
  };
  el.classList.add(DISCONNECTED);
  render({ model: model as unknown as AnyModel, el });
}

export default { render };
