import type { Traits } from "../protocol";
import type { Store } from "../store/store";

/** A JSON string is also a Python string. */
function literal(value: unknown): string {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const entries = Object.entries(value).map(([key, item]) => `${literal(key)}: ${literal(item)}`);
  return `{${entries.join(", ")}}`;
}

/** The call that makes a widget look as this one does now. */
export async function viewAsPython(store: Store): Promise<string> {
  const { traits } = store;
  const { label, role_counts, role_views } = traits._start.value;
  const defaults: Partial<Traits> = {
    height: 560,
    selected: null,
    expanded: undefined, // what starts open depends on the graph
    entered: "",
    tab: traits.selected.value ? "node" : "overview",
    roles: role_counts.model ? role_views.Model : role_views.Everything,
    aside: [],
    fold: true,
    direction: "down",
    color_by: "family",
    highlighted: [],
    notes: {},
  };
  const isLive = store.source.kernel.value === "live";
  const source = isLive ? await store.ask("python_source", {}, { fresh: true, quiet: true }) : undefined;
  // With no kernel, all that is known of the file is its name.
  const remark = source ? source.remark : "give the path of the file";
  const lines = [`${source?.graph ?? `gw.load(${literal(label)})`},${remark && `  # ${remark}`}`];
  for (const [name, usual] of Object.entries(defaults)) {
    const value = literal(traits[name as keyof Traits].value);
    if (value !== literal(usual)) lines.push(`${name}=${value},`);
  }
  if (source?.stops.length) {
    lines.push("walk=[", ...source.stops.map((stop) => `    ${stop},`), "],");
    if (traits.stop.value) lines.push(`stop=${traits.stop.value},`);
  }
  if (source?.feeds) lines.push(`feeds=${source.feeds},`);
  if (source?.large_feeds.length) lines.push(`# feeds too large to write out: ${literal(source.large_feeds)}`);
  return `import graphwidget as gw\n\ngw.GraphWidget(\n    ${lines.join("\n    ")}\n)`;
}
