import { signal } from "@preact/signals";
import type { PlacedScope } from "../layout/scene";

const BOXES_PER_TURN = 150;

/** The open scopes of a large new picture that are out of sight. They are drawn after its first frame, a few at a time. */
export class Backlog {
  readonly waiting = signal<ReadonlySet<PlacedScope>>(new Set());
  /** Counts the times that all were drawn. */
  readonly completions = signal(0);
  done: Promise<void> = Promise.resolve();
  private turn = 0;

  /** `scopes` are outermost first. Whatever was waiting before is drawn at once. */
  replace(scopes: PlacedScope[]): void {
    const turn = ++this.turn;
    if (scopes.length || this.waiting.peek().size) this.waiting.value = new Set(scopes);
    if (scopes.length) this.done = this.release(scopes, turn);
  }

  private async release(scopes: PlacedScope[], turn: number): Promise<void> {
    const pause = () => new Promise((resolve) => setTimeout(resolve));
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    for (let next = 0; next < scopes.length; ) {
      await pause();
      if (turn !== this.turn) return;
      for (let boxes = 0; boxes < BOXES_PER_TURN && next < scopes.length; ) boxes += scopes[next++]?.boxes.length ?? 0;
      this.waiting.value = new Set(scopes.slice(next));
    }
    await pause();
    this.completions.value += 1;
  }
}
