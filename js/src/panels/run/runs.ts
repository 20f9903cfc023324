import { batch, computed, effect, signal, untracked } from "@preact/signals";
import { isOfRun } from "../../canvas/colours";
import type { FeedVerdict, Mark, Parting, PlanQuery, RunScope, RunStatus } from "../../protocol";
import { messageOf } from "../../source/source";
import type { Pin } from "../../store/overlays";
import type { Store } from "../../store/store";
import { progressPause } from "./pace";

/** A short run counts as pending work. A long one does not, as the widget stays usable meanwhile. */
const PENDING_MS = 1500;
export const MOST_ROUNDS = 1_000_000;
const MOST_UPLOAD_BYTES = 8_000_000;

/** The Run tab's state, and what it draws over the picture. It outlives the tab. */
export class Runs {
  readonly status = signal<RunStatus | null>(null);
  /** What the user has typed, by tensor. Other fields follow Python and the defaults. */
  readonly texts = signal<Record<string, string>>({});
  readonly verdicts = signal<Record<string, FeedVerdict>>({});
  /** Tensors that the user made feeds, although the graph could compute them. */
  readonly cuts = signal<string[]>([]);
  /** Grows when a plan that was asked for earlier may no longer hold. */
  readonly revision = signal(0);
  /** Grows when the session's variables may have changed. */
  readonly sessionRevision = signal(0);
  readonly namesRevision = signal(0);
  /** As typed. */
  readonly roundsText = signal("1");
  /** Null unless the text is a count. */
  readonly rounds = computed(() => {
    const rounds = Number(this.roundsText.value);
    return Number.isInteger(rounds) && rounds >= 1 && rounds <= MOST_ROUNDS ? rounds : null;
  });
  private readonly repeats = computed(() => this.rounds.value !== 1 && this.rounds.value !== null);
  /** The run that was started here, until its outcome has been scrolled into sight. */
  readonly toReveal = signal<number | null>(null);
  /** "" for no plot, and null to leave the choice to the kernel. */
  readonly plot = signal<string | null>(null);
  readonly signature = signal<string | null>(null);
  readonly error = signal<string | null>(null);
  /** The step on show, while stepping through the last run. */
  readonly step = computed(() => {
    const [shown, run] = [this.store.traits._step.value, this.ended.value];
    return shown && shown[0] === run?.run && shown[1] < run.steps_kept ? shown[1] : null;
  });
  readonly ended = computed(() => (this.status.value?.state === "running" ? null : this.status.value));
  /** The verdict, if the run on show is one side of a comparison. */
  readonly parting = signal<Parting | null>(null);
  private readonly endedRun = computed(() => this.ended.value?.run ?? null);
  private watched: Promise<void> | undefined;
  /** Grows whenever the kernel forgets its run, so that a status from before is known to be stale. */
  private epoch = 0;
  private isStarting = false;
  private startedHere: number | undefined;

  constructor(private readonly store: Store) {
    const graph = computed(() => store.traits._start.value.graph);
    const stops = [
      store.source.listen("run", (status) => {
        // Only a run from Python announces its end.
        if (status.state !== "running") this.toReveal.value = status.run;
        this.follow(status);
      }),
      store.source.listen("run_forgotten", () => this.forget()),
      store.source.listen("session", () => this.sessionRevision.value++),
      store.source.listen("observer_failed", ({ text }) => (this.error.value = text)),
      store.source.listen("feeds", ({ names }) => this.release(names)),
      graph.subscribe(() => {
        this.forget();
        this.release([...Object.keys(this.texts.peek()), ...this.cuts.peek()]);
        this.refresh().catch(() => {});
      }),
      effect(() => this.markPlan()),
      effect(() => this.markRun()),
      effect(() => this.markColours()),
      effect(() => this.askParting()),
      effect(() => this.markFaults()),
    ];
    for (const stop of stops) store.closed.addEventListener("abort", stop);
  }

  planQuery(node: string): PlanQuery {
    return {
      node,
      fed: this.cuts.value,
      repeats: this.repeats.value,
      plot: this.plot.value,
      signature: this.signature.value,
    };
  }

  stepTo(position: number | null): void {
    const run = this.ended.peek()?.run;
    this.store.traits._step.value = position === null || run === undefined ? null : [run, position];
  }

  type(name: string, text: string): void {
    this.texts.value = { ...this.texts.peek(), [name]: text };
  }

  /** Gives the text that stands for the file. */
  async upload(file: File): Promise<string> {
    if (file.size > MOST_UPLOAD_BYTES) {
      throw new Error("An upload can have 8 MB. Load the file in Python, and type its variable's name.");
    }
    const buffers = [await this.store.whileBusy(file.arrayBuffer())];
    return (await this.store.ask("upload_feed", { filename: file.name }, { fresh: true, buffers })).text;
  }

  async start(node: string): Promise<void> {
    const rounds = this.rounds.peek();
    if (rounds === null || this.isStarting || this.status.peek()?.state === "running") return;
    this.error.value = null;
    this.isStarting = true;
    const query = { ...this.planQuery(node), texts: this.texts.peek(), rounds };
    try {
      const { status, refusals } = await this.store
        .ask("start_run", query, { fresh: true })
        .finally(() => (this.isStarting = false));
      this.verdicts.value = { ...this.verdicts.peek(), ...refusals };
      if (!status) return;
      this.startedHere = this.toReveal.value = status.run;
      this.revision.value++;
      this.follow(status);
      await this.store.whileBusy(Promise.race([this.watched, pause(PENDING_MS)]));
    } catch (error) {
      this.error.value = messageOf(error);
    }
  }

  send(name: "cancel_run" | "reset_session"): void {
    this.store
      .ask(name, {}, { fresh: true })
      .then(() => this.watch())
      .catch((error) => (this.error.value = messageOf(error)));
  }

  /** A run ends with the view that started it, as when its cell is run again. Nobody could cancel it later. */
  abandon(): void {
    const status = this.status.peek();
    if (status?.state === "running" && status.run === this.startedHere) this.send("cancel_run");
  }

  async drop(name: string): Promise<void> {
    await this.store.ask("drop_feed", { name, text: "" }, { fresh: true }).catch(this.store.report);
    this.release([name]);
  }

  private follow(status: RunStatus): void {
    const known = this.status.peek();
    // The end of a quick run can overtake the reply that announces its start.
    if (known && (status.run < known.run || (status.run === known.run && known.state !== "running"))) return;
    batch(() => {
      if (status.state !== "running") this.sessionRevision.value++;
      this.status.value = status;
    });
    if (status.state === "running") this.watched ??= this.watch().finally(() => (this.watched = undefined));
  }

  private async refresh(): Promise<void> {
    const { epoch } = this;
    const { status } = await this.store.ask("last_run", {}, { fresh: true, quiet: true });
    if (epoch !== this.epoch) return;
    if (status) this.follow(status);
    else if (this.status.peek()) this.forget();
  }

  private async watch(): Promise<void> {
    for (let turn = 0, status = this.status.peek(); status?.state === "running"; status = this.status.peek()) {
      await pause(progressPause(status, turn++));
      if (this.store.closed.aborted) return;
      if (this.store.source.kernel.peek() === "absent") this.forget();
      await this.refresh().catch(() => {});
    }
  }

  private forget(): void {
    this.epoch++;
    batch(() => {
      this.sessionRevision.value = this.sessionRevision.peek() + 1;
      this.status.value = null;
      this.error.value = null;
    });
  }

  private release(names: string[]): void {
    const without = <Value>(record: Record<string, Value>) =>
      Object.fromEntries(Object.entries(record).filter(([name]) => !names.includes(name)));
    batch(() => {
      this.texts.value = without(this.texts.peek());
      this.verdicts.value = without(this.verdicts.peek());
      this.cuts.value = this.cuts.peek().filter((name) => !names.includes(name));
      this.revision.value = this.revision.peek() + 1;
    });
  }

  private markPlan(): void {
    const { traits, overlays } = this.store;
    const node = traits.tab.value === "run" && this.step.value === null ? traits.selected.value : null;
    const query = node && this.revision.value >= 0 ? this.planQuery(node) : null;
    const how = { fresh: true, quiet: true };
    overlays.set(
      "plan",
      query && (({ path }, options) => this.store.ask("run_plan_marks", { ...query, options, path }, how)),
    );
  }

  private scopeOverlay(run: number, marks: (reply: RunScope) => Array<Mark | null>, labelled = false) {
    return async ({ path }: { path: string }, options: Store["options"]["value"]) => {
      const reply = await this.store.ask("run_scope", { options, path, run }, { quiet: true });
      return { items: marks(reply), edge_labels: labelled ? reply.edge_labels : [] };
    };
  }

  private markRun(): void {
    const [run, inTab] = [this.endedRun.value, this.store.traits.tab.value === "run"];
    const step = inTab ? this.step.value : null;
    const marks = ({ first_steps, dead }: RunScope) =>
      first_steps.map((first, i): Mark | null => {
        if (step !== null && (first === null || first > step)) return { tone: "dim" };
        return inTab && dead[i] ? { tone: "dead" } : null;
      });
    // The labels are those of the run's end, which would mislead in the middle of it.
    this.store.overlays.set("run", run === null ? null : this.scopeOverlay(run, marks, step === null));
  }

  private markColours(): void {
    const by = this.store.traits.color_by.value;
    if (!isOfRun(by)) return;
    const run = this.endedRun.value;
    const marks = ({ seconds }: RunScope) => {
      const most = Math.max(...seconds);
      return seconds.map((each) => (each > 0 ? { heat: Math.sqrt(each / most), badge: duration(each) } : null));
    };
    untracked(() => {
      const { overlays } = this.store;
      if (run === null) overlays.set("colour", null);
      else if (by === "time") overlays.set("colour", this.scopeOverlay(run, marks));
      else overlays.set("colour", ({ path }, options) => this.store.ask("run_colours", { options, path, run, by }));
    });
  }

  private askParting(): void {
    const run = this.endedRun.value;
    this.parting.value = null;
    if (run === null) return;
    untracked(() => this.store.ask("parting", { run }, { quiet: true })).then(
      (reply) => {
        if (run === this.endedRun.peek() && reply.sentences.length) this.parting.value = reply;
      },
      () => {},
    );
  }

  private markFaults(): void {
    const { failure, first_nan } = this.ended.value ?? {};
    const pins: Pin[] = [];
    if (first_nan?.path) pins.push({ path: first_nan.path, tone: "warning", badge: first_nan.text.replace("an ", "") });
    const first = this.parting.value?.first;
    if (first) pins.push({ path: first, tone: "error", badge: "first to differ" });
    if (failure?.path) pins.push({ path: failure.path, tone: "error", badge: "failed" });
    this.store.overlays.pin("failure", pins);
  }
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function duration(seconds: number): string {
  const [amount, unit] =
    seconds >= 1 ? [seconds, "s"] : seconds >= 1e-3 ? [seconds * 1e3, "ms"] : [seconds * 1e6, "µs"];
  return `${amount >= 100 ? Math.round(amount) : amount.toPrecision(2)} ${unit}`;
}
