import { effect } from "@preact/signals";
import { picturePng } from "../canvas/picture-file";
import { Stage } from "../canvas/stage";
import type { Store } from "../store/store";

const SETTLED_MS = 1200;
/** Making a picture stalls the page for a moment, so later ones wait until the user has paused. */
const PAUSED_MS = 4000;
const ACTIVITY = ["click", "input", "wheel", "pointerdown"];
const MOST_PIXELS = 900_000;
/** Past this many boxes the picture is not legible, and making it would stall the page. */
const MOST_BOXES = 500;

/** Tells the kernel when the graph is first drawn, and sends it the picture whenever that has settled. */
export function reportPictures(store: Store): void {
  const stage = store.part(Stage);
  const how = { fresh: true, quiet: true };
  let wish: Promise<boolean> | undefined;
  let hasSent = false;
  let isFirst = true;
  let sent: unknown[] = [];

  async function send() {
    const boxes = stage.scene.peek()?.atlas.size ?? 0;
    if (!(await wish) || !stage.svg?.isConnected || (hasSent && boxes > MOST_BOXES)) return;
    const drawn = [stage.scene.peek(), store.traits.color_by.peek()];
    if (hasSent && drawn.every((part, i) => part === sent[i])) return;
    [hasSent, sent] = [true, drawn];
    const { png } = await picturePng(store, MOST_PIXELS);
    await store.ask("keep_still", {}, { ...how, buffers: [await png.arrayBuffer()] });
  }

  const stop = effect(() => {
    // A notebook may draw a cell that is out of sight, where it has no size and no styles.
    const isInSight = stage.viewport.size.value.width > 0;
    if (!stage.scene.value || !isInSight || !store.traits.color_by.value) return;
    wish ??= new Promise(requestAnimationFrame)
      .then(() => store.ask("drawn", {}, how))
      .then(
        (reply) => reply.wants_still,
        () => false,
      );
    // The widget works without a still picture, so a failure is not worth a message.
    const sendSoon = () => setTimeout(() => send().catch(() => {}), isFirst ? SETTLED_MS : PAUSED_MS);
    let timer = sendSoon();
    isFirst = false;
    const postpone = () => {
      clearTimeout(timer);
      timer = sendSoon();
    };
    const canvas = stage.svg?.closest(".graphwidget");
    for (const type of ACTIVITY) canvas?.addEventListener(type, postpone, true);
    return () => {
      clearTimeout(timer);
      for (const type of ACTIVITY) canvas?.removeEventListener(type, postpone, true);
    };
  });
  store.closed.addEventListener("abort", stop);
}
