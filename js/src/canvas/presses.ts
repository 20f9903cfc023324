/** Systems pair two clicks for about half a second, and an unhurried hand takes longer. */
const SLOW_DOUBLE_MS = 800;
const MOST_DRIFT = 4;

type Press = Pick<MouseEvent, "detail" | "timeStamp" | "clientX" | "clientY">;

/**
 * Groups presses into gestures. A gesture is about the scope under its first press, since the picture may have moved
 * by the second, and it acts on that scope once.
 */
export class Presses {
  private first: Press | null = null;
  private count = 0;
  private scope: string | null = null;

  press(event: Press, scope: string | null): void {
    if (this.first && (event.detail > 1 || (this.count === 1 && isSlowSecond(this.first, event)))) this.count++;
    else [this.first, this.count, this.scope] = [event, 1, scope];
  }

  get isRepeat(): boolean {
    return this.count > 1;
  }

  /** The scope to act on, or null if the gesture has none or has acted already. */
  takeScope(): string | null {
    const { scope } = this;
    this.scope = null;
    return scope;
  }
}

function isSlowSecond(first: Press, second: Press): boolean {
  const drift = Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY);
  return second.timeStamp - first.timeStamp < SLOW_DOUBLE_MS && drift <= MOST_DRIFT;
}
