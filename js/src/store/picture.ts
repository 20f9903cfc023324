import { batch, effect, signal, untracked } from "@preact/signals";
import { scopeKey } from "../layout/keys";
import type { Hidden, Location, Options, Scope, Twin } from "../protocol";
import { messageOf } from "../source/source";
import type { Store } from "./store";
import { Twins } from "./twins";

/** The open scopes, all loaded. */
export interface Shown {
  options: Options;
  root: Scope;
  /** By path, the root included. */
  scopes: Map<string, Scope>;
  /** The scopes around the root, outermost first, and the root itself. Empty at the top level. */
  trail: string[];
  /** What the viewport should do about this picture. */
  aim: { keep: string } | { centre: string } | null;
}

type Target = { node: string } | { scope: string };

/** Keeps the loaded scopes in step with the traits. */
export class Picture {
  readonly shown = signal<Shown | null>(null);
  readonly failure = signal<string | null>(null);
  /** Where the selected node is, if it is in the picture. */
  readonly selection = signal<Location | null>(null);
  /** The labels of the stacks and sections that have been seen, whose paths say nothing. */
  readonly groupLabels = new Map<string, string>();
  readonly twins = new Twins();
  private readonly target = signal<Target | null>(null);
  /** The scopes around each one that has been seen, so that opening it needs no search. */
  private readonly around = new Map<string, string[]>();
  private aroundKey = "";
  private toggled: string | null = null;
  private selectedInPlace: string | null = null;
  private clicked: Location | null = null;
  private turn = 0;
  private loading: Promise<unknown> = Promise.resolve();
  private locating: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {
    const { traits } = store;
    const stops = [
      effect(() => {
        // A selection that comes from Python or from another view is brought into sight.
        const path = traits.selected.value;
        if (path && path !== this.selectedInPlace) this.showNode(path);
        this.selectedInPlace = null;
      }),
      effect(() => {
        const [options, path] = [store.options.value, traits.selected.value];
        this.locating = untracked(() => this.locateSelection(options, path).catch(() => {}));
      }),
      effect(() => {
        const wanted = [store.options.value, traits.expanded.value, traits.entered.value, this.target.value] as const;
        const generation = store.generation.value;
        this.loading = untracked(() =>
          store.whileBusy(this.load(generation, ...wanted)).catch((error) => this.fail(error)),
        );
      }),
    ];
    for (const stop of stops) store.closed.addEventListener("abort", stop);
  }

  /** Waits until the scopes and the selection that were asked for show. One load can start another. */
  async settled(): Promise<void> {
    for (let awaited = null; awaited !== this.loading; ) {
      awaited = this.loading;
      await Promise.all([awaited, this.locating]);
    }
  }

  showNode(node: string): void {
    this.target.value = { node };
  }

  showScope(scope: string): void {
    this.target.value = { scope };
  }

  selectInPlace(path: string | null): void {
    if (path !== this.store.traits.selected.peek()) this.selectedInPlace = path;
    this.store.traits.selected.value = path;
  }

  /** Says where the node that is about to be selected is, so that it shows as selected without asking. */
  expectSelection(location: Location): void {
    this.clicked = location;
  }

  toggle(path: string): void {
    const { expanded } = this.store.traits;
    const open = this.shown.peek()?.scopes.has(path);
    // Scopes that were open only because a deeper one is listed must stay open.
    const all = [...new Set([...expanded.peek(), ...(this.around.get(path) ?? [])])];
    this.toggled = path;
    expanded.value = open
      ? all.filter((other) => other !== path && !this.around.get(other)?.includes(path))
      : [...new Set([...all, path])];
  }

  /** Draws another signature of the same function, with the same scopes open. */
  showTwin(group: Twin[], twin: Twin): void {
    const { expanded } = this.store.traits;
    const moved = (path: string) => {
      const other = group.find(({ scope }) => `${path.replace(/^#\w+:/, "")}/`.startsWith(`${scope}/`));
      return other && path.includes(other.prefix)
        ? path.replace(other.prefix, () => twin.prefix)
        : other
          ? twin.scope
          : path;
    };
    this.twins.choose(group, twin);
    expanded.value = [...new Set(expanded.peek().map(moved))];
  }

  /** The key of the box that stands for a location: its own, or the closed scope around it. */
  drawnBox(location: Location): string {
    const shown = this.shown.value;
    const closed = location.scopes.find((path) => !shown?.scopes.has(path) && !shown?.trail.includes(path));
    return closed === undefined ? location.box : scopeKey(closed);
  }

  private fail(error: unknown): void {
    this.target.value = null;
    if (this.shown.peek()) this.store.report(error);
    else this.failure.value = messageOf(error);
  }

  private async locate(options: Options, target: Target): Promise<Location | Hidden | null> {
    const [nodes, scopes] = "node" in target ? [[target.node], []] : [[], [target.scope]];
    const found = await this.store.ask("locate", { options, nodes, scopes }, { quiet: true });
    return found.nodes[0] ?? found.scopes[0] ?? null;
  }

  private async locateSelection(options: Options, node: string | null): Promise<void> {
    this.selection.value = this.clicked?.node === node ? this.clicked : null;
    this.clicked = null;
    if (this.selection.peek()) return;
    const found = node ? await this.locate(options, { node }) : null;
    const current = node === this.store.traits.selected.peek() && options === this.store.options.peek();
    if (current) this.selection.value = found && "box" in found ? found : null;
  }

  /** Switches to the smallest role view that has what is hidden, and brings it back if it was set aside. */
  private unhide(hidden: Hidden): void {
    const { roles, aside, _start } = this.store.traits;
    const needed = [...roles.peek(), ...hidden.roles];
    const views = Object.values(_start.peek().role_views).sort((a, b) => a.length - b.length);
    batch(() => {
      if (hidden.roles.length)
        roles.value = views.find((view) => needed.every((role) => view.includes(role))) ?? needed;
      if (hidden.aside.length) aside.value = aside.peek().filter((path) => !hidden.aside.includes(path));
    });
  }

  private async learnSurroundings(generation: number, options: Options, paths: string[]): Promise<void> {
    const key = JSON.stringify([generation, options]);
    if (key !== this.aroundKey) this.around.clear();
    this.aroundKey = key;
    const all = paths.filter((path) => path);
    const unknown = all.filter((path) => !this.around.has(path));
    if (unknown.length === 0) return;
    // The places of a walk's scopes come with the widget, a whole stop's in one reply.
    const scopes = this.store.knows("locate", { options, nodes: [], scopes: all }) ? all : unknown;
    const found = await this.store.ask("locate", { options, nodes: [], scopes });
    if (key !== this.aroundKey) return;
    for (const [i, path] of scopes.entries()) {
      const location = found.scopes[i];
      // A scope with one child is drawn as that child, so opening it means showing the child.
      this.around.set(path, location && "box" in location ? location.scopes : []);
    }
  }

  private async load(generation: number, options: Options, expanded: string[], entered: string, target: Target | null) {
    const turn = ++this.turn;
    const [found] = await Promise.all([
      target && this.locate(options, target),
      this.learnSurroundings(generation, options, [entered, ...expanded]),
    ]);
    if (turn !== this.turn) return;
    if (found && !("box" in found)) return this.unhide(found);

    const open = new Set(expanded.flatMap((path) => [...(this.around.get(path) ?? []), path]));
    if (found && this.openWayTo(found, open, entered)) return;

    const trail = entered ? [...(this.around.get(entered) ?? []), entered] : [];
    const scopes = new Map<string, Scope>();
    const descend = async (path: string, around: string[]): Promise<Scope> => {
      const scope = this.twins.narrow(await this.store.ask("scope", { options, path }), open, found);
      scopes.set(path, scope);
      for (const item of scope.items) if (item.scope?.startsWith("#")) this.groupLabels.set(item.scope, item.label);
      const inner = scope.items.flatMap((item) => item.scope ?? []);
      if (turn === this.turn) for (const child of inner) this.around.set(child, around);
      await Promise.all(inner.filter((child) => open.has(child)).map((child) => descend(child, [...around, child])));
      return scope;
    };
    // Those that are known to be open are asked for together, which spares a round trip for each level.
    const known = new Set(expanded.flatMap((path) => this.around.get(path) ?? []));
    if (!entered) for (const path of known) this.store.ask("scope", { options, path }).catch(() => {});
    const root = await descend(entered, trail);
    if (turn !== this.turn) return;
    if (entered && root.items.length === 0) {
      // It is folded into another box, or set aside.
      this.store.traits.entered.value = this.around.get(entered)?.findLast((path) => path !== entered) ?? "";
      return;
    }
    const aim = found ? { centre: found.box } : this.toggled === null ? null : { keep: this.toggled };
    this.toggled = null;
    batch(() => {
      this.failure.value = null;
      this.shown.value = { options, root, scopes, trail, aim };
      this.target.value = null;
    });
  }

  /** Returns whether it changed a trait, which starts another load. */
  private openWayTo(location: Location, open: Set<string>, entered: string): boolean {
    const { traits } = this.store;
    const closed = location.scopes.filter((path) => !open.has(path));
    // A function that nothing calls is nowhere in the top level, so it must be entered.
    const top = [...location.scopes, location.box.slice(0, -1)].find((path) => /^:[^/]+$/.test(path)) ?? "";
    const outside = entered !== top && !location.scopes.includes(entered);
    for (const [depth, path] of location.scopes.entries()) this.around.set(path, location.scopes.slice(0, depth));
    batch(() => {
      if (closed.length) traits.expanded.value = [...traits.expanded.peek(), ...closed];
      if (outside) traits.entered.value = top;
    });
    return closed.length > 0 || outside;
  }
}
