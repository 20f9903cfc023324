import type { Store } from "./store";

/** With more single paths than this, one chip stands for them all. */
const MOST_CHIPS = 6;

export interface AsideGroup {
  title: string;
  paths: string[];
}

/** The trait holds names only, so this remembers which of them went as one stack or section, by that box's path. */
export class AsideGroups {
  private readonly groups = new Map<string, AsideGroup>();

  constructor(private readonly store: Pick<Store, "traits">) {}

  /** What was set aside as the box at `path`, if it still is. */
  of(path: string): AsideGroup | undefined {
    const aside = new Set(this.store.traits.aside.value);
    const group = this.groups.get(path) ?? { title: path, paths: [path] };
    return group.paths.every((each) => aside.has(each)) ? group : undefined;
  }

  setAside(path: string, group: AsideGroup): void {
    const { aside } = this.store.traits;
    this.groups.set(path, group);
    aside.value = [...new Set([...aside.value, ...group.paths])];
  }

  bringBack({ paths }: AsideGroup): void {
    const [{ aside }, back] = [this.store.traits, new Set(paths)];
    aside.value = aside.value.filter((path) => !back.has(path));
  }

  get chips(): AsideGroup[] {
    const groups = [...this.groups.keys()].flatMap((path) => this.of(path) ?? []);
    const grouped = new Set(groups.flatMap((group) => group.paths));
    const paths = this.store.traits.aside.value.filter((path) => !grouped.has(path));
    if (paths.length > MOST_CHIPS) return [...groups, { title: `${paths[0]} and ${paths.length - 1} more`, paths }];
    return [...groups, ...paths.map((path) => ({ title: path, paths: [path] }))];
  }
}
