import { useId } from "preact/hooks";
import type { Traits } from "../protocol";
import { useStore } from "../store/hooks";
import { CollectionsTab } from "./collections/CollectionsTab";
import { NodeTab } from "./node/NodeTab";
import { OverviewTab } from "./overview/OverviewTab";
import { CopyButton } from "./parts/CopyButton";
import { viewAsPython } from "./python";
import { RunTab } from "./run/RunTab";
import { VariablesTab } from "./variables/VariablesTab";

const TABS = [
  ["overview", "Overview", OverviewTab],
  ["node", "Node", NodeTab],
  ["run", "Run", RunTab],
  ["variables", "Variables", VariablesTab],
  ["collections", "Collections", CollectionsTab],
] as const satisfies ReadonlyArray<readonly [Traits["tab"], string, unknown]>;

export function SidePanel() {
  const store = useStore();
  const { tab } = store.traits;
  const id = useId();
  const position = TABS.findIndex(([name]) => name === tab.value);
  const [active, , Content] = TABS[position] ?? TABS[0];

  const move = (event: KeyboardEvent & { currentTarget: HTMLElement }) => {
    const to = { ArrowLeft: position - 1, ArrowRight: (position + 1) % TABS.length, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    tab.value = TABS.at(to)?.[0] ?? active;
    [...event.currentTarget.querySelectorAll("button")].at(to)?.focus();
  };

  return (
    <aside class="gw-panel" aria-label="Details">
      <div class="gw-tab-row">
        <div class="gw-tabs" role="tablist" onKeyDown={move}>
          {TABS.map(([name, title]) => (
            <button
              key={name}
              type="button"
              role="tab"
              aria-selected={name === active}
              aria-controls={name === active ? id : undefined}
              tabIndex={name === active ? 0 : -1}
              onClick={() => (tab.value = name)}
            >
              {title}
            </button>
          ))}
        </div>
        <CopyButton text={() => viewAsPython(store)} label="Copy view as Python" />
      </div>
      <div key={active} id={id} class="gw-tabpanel" role="tabpanel" tabIndex={-1} aria-label={TABS[position]?.[1]}>
        <Content />
      </div>
    </aside>
  );
}
