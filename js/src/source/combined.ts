import type { RecordedOutcome } from "../protocol";
import type { TraitSignals } from "../store/traits";
import type { KernelSource } from "./kernel";
import type { Snapshot } from "./snapshot";
import { NeedsKernel, type Query, type Reply, type RequestName, type Source } from "./source";

/** A kernel that is free answers well within this. */
const PATIENCE_MS = 200;

const WITHHELD = "The weights are left out of this copy. `to_html(path, weights=True)` includes them.";
const EXPLANATIONS: Partial<Record<RequestName, string>> = {
  run_plan: "Running needs a kernel.",
  start_run: "Running needs a kernel.",
  trace: "Tracing needs a running kernel.",
  colours: "This colouring needs a running kernel.",
  run_colours: "This colouring needs a running kernel.",
  why: "This needs a running kernel.",
  value: "This part of the value is not in the saved copy, so it needs a running kernel.",
  run_value: "This value is not in the saved copy, so it needs a running kernel.",
  run_steps: "The steps from here on are not in the saved copy, so they need a running kernel.",
  weight_problems: WITHHELD,
  scope: "This scope is not in the saved copy, so it needs a running kernel.",
};

/** The kernel while it answers, and the snapshot when it is busy or gone. */
export class CombinedSource implements Source {
  readonly kernel;
  readonly listen;
  /** Looks for each unanswered request in the snapshot. */
  private readonly overdue = new Set<() => void>();
  private readonly stopWatching;

  constructor(
    private readonly live: KernelSource,
    private readonly snapshot: Snapshot,
    private readonly traits: TraitSignals,
  ) {
    this.kernel = live.kernel;
    this.listen = live.listen.bind(live);
    this.stopWatching = snapshot.parts.subscribe(() => {
      for (const retry of this.overdue) retry();
    });
  }

  async request<Name extends RequestName>(name: Name, query: Query<Name>, buffers?: ArrayBuffer[]) {
    const recorded = this.live.silentMs > PATIENCE_MS ? await this.wholeOutcome(name, query) : undefined;
    const outcome = recorded ?? (await this.firstOutcome(name, query, buffers));
    if (outcome.error !== undefined) throw new Error(outcome.error);
    return outcome.reply as Reply<Name>;
  }

  close(): void {
    this.stopWatching();
    this.overdue.clear();
    this.live.close();
  }

  private firstOutcome<Name extends RequestName>(name: Name, query: Query<Name>, buffers?: ArrayBuffer[]) {
    return new Promise<RecordedOutcome>((resolve, reject) => {
      const retry = () => this.wholeOutcome(name, query).then((outcome) => outcome && resolve(outcome));
      const timer = setTimeout(() => {
        this.overdue.add(retry);
        retry();
      }, PATIENCE_MS);
      this.live
        .request(name, query, buffers)
        .then(
          (reply) => ({ reply }),
          (error) => (error instanceof NeedsKernel ? this.lastResort(name, query) : Promise.reject(error)),
        )
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          this.overdue.delete(retry);
        });
    });
  }

  private async wholeOutcome(name: RequestName, query: object): Promise<RecordedOutcome | undefined> {
    const outcome = (await this.snapshot.open()).outcome(name, query);
    return outcome?.partial ? undefined : outcome;
  }

  private async lastResort(name: RequestName, query: object): Promise<RecordedOutcome> {
    const recording = await this.snapshot.open();
    const outcome = recording.outcome(name, query);
    if (outcome) return outcome;
    const isWeight = name === "value" && "slice" in query && query.slice === null;
    if (!recording.isEmpty) throw new NeedsKernel(isWeight ? WITHHELD : EXPLANATIONS[name]);
    const reason = this.traits._too_large.peek() ? "is too large to be saved with the notebook" : "has no saved copy";
    throw new NeedsKernel(`This needs a running kernel, because the graph ${reason}.`);
  }
}
