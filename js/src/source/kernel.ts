import type { AnyModel } from "@anywidget/types";
import { signal } from "@preact/signals";
import type { Events } from "../protocol";
import { watchConnection } from "./connection";
import { type KernelState, NeedsKernel, type Query, type Reply, type RequestName, type Source } from "./source";

const BUSY_AFTER_MS = 1500;
/** Requests that are made together travel together, since a host drops messages past 1,000 a second. */
const MOST_IN_MESSAGE = 100;
/** A message may be lost, so silence is followed by a poll. The wait doubles, as a busy kernel queues them all. */
const FIRST_DOUBT_MS = 1000;

interface Question {
  id: string;
  request: RequestName;
  query: unknown;
}

interface Message {
  replies?: Array<{ id: string; reply?: unknown; error?: string; traceback?: string }>;
  /** When to ask for what is not ready. Null if nothing is in work. */
  next_poll_ms?: number | null;
  /** The poll that this answers, and the requests that the kernel has yet to reply to. */
  poll?: string;
  working?: string[];
  event?: string;
  payload?: unknown;
}

interface Waiting {
  question: Question;
  buffers?: ArrayBuffer[];
  resolve(reply: unknown): void;
  reject(error: Error): void;
}

/**
 * Requests and replies over the widget's comm. The kernel speaks only when spoken to, so slow replies are polled for.
 * Every view of a model hears every reply, so ids are unique.
 */
export class KernelSource implements Source {
  readonly kernel = signal<KernelState>("live");
  private readonly prefix = Math.random().toString(36).slice(2);
  private readonly waiting = new Map<string, Waiting>();
  private readonly listeners = new Set<(message: Message) => void>();
  private readonly stopWatching: () => void;
  private readonly unsent: Question[] = [];
  private sent = 0;
  private silence: ReturnType<typeof setTimeout> | undefined;
  private silentSince = 0;
  private nextPoll: { due: number; timer: ReturnType<typeof setTimeout> } | undefined;
  /** The unanswered poll, with the requests that were sent before it. */
  private poll: { id: string; before: Waiting[] } | undefined;
  private doubtMs = FIRST_DOUBT_MS;
  private isClosed = false;

  constructor(
    private readonly model: AnyModel,
    el: HTMLElement,
  ) {
    model.on("msg:custom", this.receive);
    this.stopWatching = watchConnection(model, el, () => this.disconnect());
  }

  /** How long the kernel has owed a reply without saying anything. */
  get silentMs(): number {
    return this.waiting.size > 0 ? performance.now() - this.silentSince : 0;
  }

  request<Name extends RequestName>(name: Name, query: Query<Name>, buffers?: ArrayBuffer[]): Promise<Reply<Name>> {
    const question = { id: this.newId(), request: name, query };
    return new Promise((resolve, reject) => {
      this.waiting.set(question.id, { question, buffers, resolve: resolve as Waiting["resolve"], reject });
      if (this.kernel.peek() === "absent") return this.disconnect();
      if (this.waiting.size === 1) this.watchForSilence();
      this.ask(question, buffers);
    });
  }

  listen<Name extends keyof Events>(name: Name, listener: (payload: Events[Name]) => void): () => void {
    const filter = (message: Message) => message.event === name && listener(message.payload as Events[Name]);
    this.listeners.add(filter);
    return () => this.listeners.delete(filter);
  }

  close(): void {
    this.sendUnsent();
    this.isClosed = true;
    clearTimeout(this.nextPoll?.timer);
    clearTimeout(this.silence);
    this.stopWatching();
    this.model.off("msg:custom", this.receive);
  }

  private newId(): string {
    return `${this.prefix}-${this.sent++}`;
  }

  private ask(question: Question, buffers?: ArrayBuffer[]): void {
    if (buffers) this.send({ requests: [question] }, buffers);
    else if (this.unsent.push(question) === 1) queueMicrotask(() => this.sendUnsent());
    this.pollWithin(this.doubtMs);
  }

  private pollWithin(ms: number): void {
    const due = performance.now() + ms;
    if (this.isClosed || (this.nextPoll && this.nextPoll.due <= due)) return;
    this.forgetNextPoll();
    // A hidden page's timers are slowed to one a second, which would stall a kernel that works only when polled.
    if (ms === 0) this.sendPoll();
    else this.nextPoll = { due, timer: setTimeout(() => this.sendPoll(), ms) };
  }

  private forgetNextPoll(): void {
    clearTimeout(this.nextPoll?.timer);
    this.nextPoll = undefined;
  }

  private sendPoll(): void {
    this.forgetNextPoll();
    if (this.kernel.peek() === "absent") return;
    this.sendUnsent();
    if (this.poll) this.doubtMs *= 2;
    this.poll = { id: this.newId(), before: [...this.waiting.values()] };
    this.pollWithin(this.doubtMs);
    this.send({ poll: this.poll.id });
  }

  /** Messages keep their order, so what the kernel has neither answered nor in work was lost on one of the ways. */
  private followPolling({ poll, working, next_poll_ms }: Message): void {
    this.doubtMs = FIRST_DOUBT_MS;
    if (this.poll && poll === this.poll.id) {
      const { before } = this.poll;
      this.poll = undefined;
      this.forgetNextPoll();
      for (const { question, buffers } of before) {
        if (this.waiting.has(question.id) && !working?.includes(question.id)) this.ask(question, buffers);
      }
    }
    if (next_poll_ms === undefined) return;
    const isInDoubt = this.poll || this.waiting.size > 0;
    if (!isInDoubt) this.forgetNextPoll();
    if (next_poll_ms !== null && !this.poll) this.pollWithin(next_poll_ms);
    else if (isInDoubt) this.pollWithin(this.doubtMs);
  }

  private sendUnsent(): void {
    while (this.unsent.length > 0) this.send({ requests: this.unsent.splice(0, MOST_IN_MESSAGE) });
  }

  private send(message: { requests: Question[] } | { poll: string }, buffers?: ArrayBuffer[]): void {
    try {
      this.model.send(message, undefined, buffers);
    } catch {
      this.disconnect(); // JupyterLab throws once the kernel has died or been shut down
    }
  }

  private disconnect(): void {
    clearTimeout(this.silence);
    const abandoned = [...this.waiting.values()];
    this.waiting.clear();
    this.kernel.value = "absent";
    for (const { reject } of abandoned) reject(new NeedsKernel());
  }

  private readonly receive = (message: Message): void => {
    for (const listener of this.listeners) listener(message);
    for (const { id, reply, error, traceback } of message.replies ?? []) {
      const waiting = this.waiting.get(id);
      this.waiting.delete(id);
      if (waiting && traceback) console.error(traceback);
      if (error === undefined) waiting?.resolve(reply);
      else waiting?.reject(new Error(error));
    }
    this.watchForSilence();
    if (this.kernel.peek() === "busy") this.kernel.value = "live";
    this.followPolling(message);
  };

  private watchForSilence(): void {
    clearTimeout(this.silence);
    this.silentSince = performance.now();
    if (this.waiting.size > 0) this.silence = setTimeout(() => (this.kernel.value = "busy"), BUSY_AFTER_MS);
  }
}
