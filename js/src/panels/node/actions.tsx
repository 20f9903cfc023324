import { type AsideGroup, AsideGroups } from "../../store/aside";
import { useStore } from "../../store/hooks";

/** `group` is what a stack or section stands for. */
export function AsideButton({ path, group = { title: path, paths: [path] } }: { path: string; group?: AsideGroup }) {
  const groups = useStore().part(AsideGroups);
  const isAside = groups.of(path);
  const toggle = () => (isAside ? groups.bringBack(isAside) : groups.setAside(path, group));
  return (
    <button type="button" class="gw-button" onClick={toggle}>
      {isAside ? "Bring back" : "Set aside"}
    </button>
  );
}

export function TraceButton({ way }: { way: "upstream" | "downstream" }) {
  const { trace } = useStore();
  const isOn = trace.value === way;
  return (
    <button
      type="button"
      class="gw-button"
      title={way === "upstream" ? "Light up all that it needs" : "Light up all that needs it"}
      aria-pressed={isOn}
      onClick={() => (trace.value = isOn ? null : way)}
    >
      {way === "upstream" ? "Upstream" : "Downstream"}
    </button>
  );
}
