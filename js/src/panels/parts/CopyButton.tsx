import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useStore } from "../../store/hooks";

const CONFIRM_MS = 1200;
const SHEETS = "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3";
const TICK = "M3 8.5l3.5 3.5L13 4.5";

/** Pages that are served over plain HTTP have no `navigator.clipboard`. */
function copyBySelection(text: string): void {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, true);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill, true);
  if (!copied) throw new Error("This browser does not allow copying. Select the text and copy it by hand.");
}

interface Props {
  text: string | (() => Promise<string>);
  /** Its accessible name, such as "Copy op name". */
  label: string;
  children?: ComponentChildren;
}

export function CopyButton({ text, label, children }: Props) {
  const store = useStore();
  const copied = useSignal(false);
  const copy = async () => {
    const wanted = Promise.resolve(typeof text === "string" ? text : text());
    try {
      // Safari allows a write only during the click, so it gets the promise of a text that the kernel may yet send.
      const plain = (ready: string) => new Blob([ready], { type: "text/plain" });
      await navigator.clipboard.write([new ClipboardItem({ "text/plain": wanted.then(plain) })]);
    } catch {
      copyBySelection(await wanted);
    }
    copied.value = true;
    setTimeout(() => (copied.value = false), CONFIRM_MS);
  };
  return (
    <button
      type="button"
      class={children ? "gw-button" : "gw-copy"}
      aria-label={label}
      title={label}
      onClick={() => copy().catch(store.report)}
    >
      <svg class="gw-glyph" viewBox="0 0 16 16" aria-hidden="true">
        <path d={copied.value ? TICK : SHEETS} />
      </svg>
      {children}
    </button>
  );
}

/** Its children, if any, are the text with markup. */
export function Snippet({ text, label, children }: Props & { text: string }) {
  return (
    <div class="gw-snippet">
      <pre class="gw-code">{children ?? text}</pre>
      <CopyButton text={text} label={label} />
    </div>
  );
}
