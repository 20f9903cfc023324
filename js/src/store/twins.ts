import { BORDER } from "../layout/cells";
import { boxKey } from "../layout/keys";
import type { Location, Marks, Scope, Twin } from "../protocol";

interface Narrowing {
  whole: Scope;
  /** The positions in `whole` of what is left. */
  items: number[];
  edges: number[];
}

/** Of signatures that run the same function, one is drawn: the one that was last chosen, opened or searched for. */
export class Twins {
  private readonly chosen = new Set<string>();
  private readonly narrowings = new WeakMap<Scope, Narrowing>();
  private wasOpen = new Set<string>();
  private last: Scope | null = null;

  choose(group: Twin[], twin: Twin): void {
    for (const other of group) this.chosen.delete(other.scope);
    this.chosen.add(twin.scope);
  }

  drawn(group: Twin[]): Twin | undefined {
    return group.find((twin) => this.chosen.has(twin.scope)) ?? group[0];
  }

  /** The scope without the other twins. The same object comes back while the choice holds, so its layout is kept. */
  narrow(whole: Scope, open: Set<string>, wanted: Location | null): Scope {
    if (!whole.twins) return whole;
    const keys = [wanted?.box, ...(wanted?.scopes.map((path) => `${path}/`) ?? [])];
    const isWanted = (twin: Twin) =>
      whole.items.some((item, i) => twin.items.includes(i) && keys.includes(boxKey(item)));
    const hidden = whole.twins.flatMap((group) => {
      const ranked = [this.drawn(group) ?? [], group].flat();
      const twin =
        ranked.find(isWanted) ?? ranked.find(({ scope }) => open.has(scope) && !this.wasOpen.has(scope)) ?? ranked[0];
      if (twin) this.choose(group, twin);
      return group.flatMap((other) => (other === twin ? [] : other.items));
    });
    this.wasOpen = open;
    const items = [...whole.items.keys()].filter((i) => !hidden.includes(i));
    const known = this.last && this.narrowings.get(this.last);
    if (this.last && known?.whole === whole && known.items.join() === items.join()) return this.last;

    const moved = (item: number) => (item === BORDER ? BORDER : items.indexOf(item));
    const edges = whole.edges.flatMap(({ source, target }, i) =>
      hidden.includes(source) || hidden.includes(target) ? [] : i,
    );
    this.last = {
      ...whole,
      items: pick(whole.items, items),
      edges: pick(whole.edges, edges).map((edge) => ({
        ...edge,
        source: moved(edge.source),
        target: moved(edge.target),
      })),
    };
    this.narrowings.set(this.last, { whole, items, edges });
    return this.last;
  }

  /** Marks are made for the whole scope. */
  async marks(scope: Scope, ask: (whole: Scope) => Promise<Marks>): Promise<Marks> {
    const narrowing = this.narrowings.get(scope);
    const marks = await ask(narrowing?.whole ?? scope);
    if (!narrowing) return marks;
    const { items, edge_labels } = marks;
    return {
      ...marks,
      items: items && pick(items, narrowing.items),
      edge_labels: edge_labels && pick(edge_labels, narrowing.edges),
    };
  }
}

function pick<Value>(values: Value[], positions: number[]): Value[] {
  return positions.map((position) => values[position] as Value);
}
