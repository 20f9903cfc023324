import { batch, computed, signal } from "@preact/signals";
import type { Options, Traits } from "../protocol";
import {
  messageOf,
  NeedsKernel,
  type Query,
  type Reply,
  type RequestName,
  requestKey,
  type Source,
} from "../source/source";
import { Overlays } from "./overlays";
import { Picture } from "./picture";
import type { TraitSignals } from "./traits";

export interface AskOptions {
  /** The user did not ask for this, so the widget counts as ready without it. */
  quiet?: boolean;
  /** The reply can change, so it is neither taken from the cache nor kept. */
  fresh?: boolean;
  /** For `useReply`: it asks again whenever this changes. */
  revision?: unknown;
  buffers?: ArrayBuffer[];
}

const MAX_CACHED_REPLIES = 4000;
/** The user asks for these overlays, and an overlay has no place of its own for an error. */
const UNSHOWN_FAILURES = new Set<RequestName>(["trace", "colours"]);

/**
 * Lets whoever waits for a result draw it, and ask for what follows from it. The frame's callback comes before it is
 * painted, and the timer serves a hidden page, which has no frames.
 */
function afterReactions(): Promise<unknown> {
  return new Promise((resolve) => {
    requestAnimationFrame(resolve);
    setTimeout(resolve);
  });
}

/** The state of one view of a widget. */
export class Store {
  readonly pending = signal(0);
  /** A passing message over the picture. */
  readonly notice = signal<string | null>(null);
  readonly panelOpen = signal(true);
  /** The scope that the Node tab shows when no node is selected. */
  readonly selectedScope = signal<string | null>(null);
  /** Lights up what the selected node depends on, or what depends on it. */
  readonly trace = signal<"upstream" | "downstream" | null>(null);
  readonly generation = computed(() => this.traits._start.value.generation);
  readonly options = computed<Options>(() => ({
    roles: (this.traits._start.peek().role_views.Everything ?? []).filter((role) =>
      this.traits.roles.value.includes(role),
    ),
    aside: this.traits.aside.value,
    fold: this.traits.fold.value,
  }));
  readonly picture: Picture;
  readonly overlays: Overlays;
  private readonly parts = new Map<unknown, unknown>();
  private replies = new Map<string, Promise<unknown>>();
  private repliesGeneration = -1;

  constructor(
    readonly traits: TraitSignals,
    readonly source: Source,
    readonly closed: AbortSignal,
  ) {
    this.picture = new Picture(this);
    this.overlays = new Overlays(this);
  }

  ask<Name extends RequestName>(name: Name, query: Query<Name>, how: AskOptions = {}): Promise<Reply<Name>> {
    const reply = how.fresh ? this.source.request(name, query, how.buffers) : this.cached(name, query);
    if (UNSHOWN_FAILURES.has(name)) reply.catch((error) => error instanceof NeedsKernel && this.giveUp(error));
    return how.quiet ? reply : this.whileBusy(reply);
  }

  /** Whether the reply is at hand, or on its way. */
  knows<Name extends RequestName>(name: Name, query: Query<Name>): boolean {
    return this.cache.has(requestKey(name, query));
  }

  /** Keeps the widget from counting as ready until the work ends. */
  async whileBusy<Result>(work: Promise<Result>): Promise<Result> {
    this.pending.value = this.pending.peek() + 1;
    try {
      return await work;
    } finally {
      afterReactions().then(() => (this.pending.value = this.pending.peek() - 1));
    }
  }

  /** State that outlives a component, such as a tab's, made on first use. */
  part<Part>(create: new (store: Store) => Part): Part {
    if (!this.parts.has(create)) this.parts.set(create, new create(this));
    return this.parts.get(create) as Part;
  }

  /** Selects a node or tensor and brings it into view. The tab changes only if `tab` is given. */
  reveal(path: string, tab?: Traits["tab"]): void {
    batch(() => {
      this.select(path, tab);
      this.picture.showNode(path);
    });
  }

  revealScope(path: string): void {
    batch(() => {
      this.selectScope(path);
      this.picture.showScope(path);
    });
  }

  select(path: string | null, tab?: Traits["tab"]): void {
    batch(() => {
      this.picture.selectInPlace(path);
      this.selectedScope.value = null;
      if (tab) this.traits.tab.value = tab;
    });
  }

  selectScope(path: string): void {
    batch(() => {
      this.picture.selectInPlace(null);
      this.selectedScope.value = path;
    });
  }

  readonly report = (error: unknown): void => {
    this.notice.value = messageOf(error);
  };

  private giveUp(error: NeedsKernel): void {
    this.trace.value = null;
    this.report(error);
  }

  private get cache(): Map<string, Promise<unknown>> {
    const start = this.traits._start.peek();
    if (start.generation !== this.repliesGeneration || this.replies.size > MAX_CACHED_REPLIES) {
      this.repliesGeneration = start.generation;
      this.replies = new Map(
        start.replies.map(({ request, query, reply }) => [requestKey(request, query), Promise.resolve(reply)]),
      );
    }
    return this.replies;
  }

  private cached<Name extends RequestName>(name: Name, query: Query<Name>): Promise<Reply<Name>> {
    const replies = this.cache;
    const key = requestKey(name, query);
    let reply = replies.get(key);
    if (!reply) {
      reply = this.source.request(name, query);
      replies.set(key, reply);
      reply.catch(() => replies.delete(key));
    }
    return reply as Promise<Reply<Name>>;
  }
}
