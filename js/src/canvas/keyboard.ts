import { follow, type LocatedBox } from "../layout/atlas";
import type { Point } from "../layout/layered";
import type { Store } from "../store/store";
import { Stage } from "./stage";

const ZOOM_STEP = 1.3;
const PAN_STEP = 80;
const ARROWS: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
/** A busy kernel must not hold the keys up for long. */
const MOST_WAIT_MS = 1000;

type Action = (current: LocatedBox | undefined) => void;

/** Arrows along the flow follow edges; those across it visit neighbours. */
export class Keyboard {
  private readonly stage: Stage;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {
    this.stage = store.part(Stage);
  }

  /** Returns whether the key meant something. It acts on the picture that the keys before it asked for. */
  press(event: KeyboardEvent): boolean {
    const { store, stage } = this;
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : this.actionOf(event);
    if (!action) return false;
    const overdue = new Promise((resolve) => setTimeout(resolve, MOST_WAIT_MS));
    const acted = this.queue
      .then(() => Promise.race([store.picture.settled(), overdue]))
      .then(() => action(stage.scene.peek()?.atlas.get(stage.selectedKey.peek() ?? "")));
    this.queue = store.whileBusy(acted).catch(store.report);
    return true;
  }

  private actionOf({ key, shiftKey }: KeyboardEvent): Action | undefined {
    const { store, stage } = this;
    const arrow = ARROWS[key];
    if (arrow) return (current) => (shiftKey ? this.pan(arrow) : moveTo(this.neighbour(current, arrow), stage));
    if ((key === "Enter" || key === " ") && !shiftKey) {
      return (current) => current?.box.item.scope && store.picture.toggle(current.box.item.scope);
    }
    if (key === "Escape") return (current) => (current?.parent ? moveTo(current.parent, stage) : store.select(null));
    if (key === "+" || key === "=") return () => stage.viewport.zoomBy(ZOOM_STEP);
    if (key === "-") return () => stage.viewport.zoomBy(1 / ZOOM_STEP);
    return key === "0" ? () => stage.fit() : undefined;
  }

  private pan([x, y]: Point): void {
    this.stage.viewport.touched = true;
    this.stage.viewport.panBy(-x * PAN_STEP, -y * PAN_STEP);
  }

  private neighbour(current: LocatedBox | undefined, arrow: Point): LocatedBox | undefined {
    const atlas = this.stage.scene.peek()?.atlas;
    if (!atlas || !current) return atlas?.values().next().value;
    const down = this.store.traits.direction.peek() === "down";
    const [across, along] = down ? arrow : [arrow[1], arrow[0]];
    const inside = along > 0 && current.box.inner?.boxes[0];
    if (inside) return atlas.get(inside.key);
    const middle = (spot: LocatedBox) => (down ? spot.x + spot.width / 2 : spot.y + spot.height / 2);
    const offset = (spot: LocatedBox) => middle(spot) - middle(current);
    const inRow = (spot: LocatedBox) => spot.within === current.within && spot.box.row === current.box.row;
    const choices = along
      ? follow(atlas, current, along > 0 ? "out" : "in").ends
      : [...atlas.values()].filter((spot) => inRow(spot) && offset(spot) * across > 0);
    return choices.sort((a, b) => Math.abs(offset(a)) - Math.abs(offset(b)))[0];
  }
}

function moveTo(spot: LocatedBox | undefined, stage: Stage): void {
  if (spot) {
    stage.choose(spot);
    stage.viewport.touched = true;
    stage.viewport.bringIntoView(stage.rectOf(spot));
    const element = stage.svg?.querySelector<SVGElement>(`[data-key="${CSS.escape(spot.box.key)}"] > [role]`);
    element?.focus({ preventScroll: true });
  }
}
