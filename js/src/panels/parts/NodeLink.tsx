import type { ComponentChildren } from "preact";
import { useStore } from "../../store/hooks";

/** Lets a long name wrap after its slashes, or at other `breaks`. */
export function Name({ text, breaks = /(?<=\/)/ }: { text: string; breaks?: RegExp }) {
  return <>{text.split(breaks).flatMap((part, index) => (index ? [<wbr key={index} />, part] : part))}</>;
}

interface LinkProps {
  onClick: () => void;
  title?: string;
  children: ComponentChildren;
}

export function Link({ onClick, title, children }: LinkProps) {
  return (
    <button type="button" class="gw-link" title={title} onClick={onClick}>
      {children}
    </button>
  );
}

/** Shows a node or tensor in the picture and in the Node tab. With `stay`, the tab does not change. */
export function NodeLink({ path, label, stay }: { path: string; label?: string; stay?: boolean }) {
  const store = useStore();
  return (
    <Link title={label && path} onClick={() => store.reveal(path, stay ? undefined : "node")}>
      <Name text={label ?? path} />
    </Link>
  );
}

export function ScopeLink({ path, label }: { path: string; label?: string }) {
  const store = useStore();
  const show = () => {
    store.revealScope(path);
    store.traits.tab.value = "node";
  };
  return (
    <Link title={label && path} onClick={show}>
      <Name text={label ?? path} />
    </Link>
  );
}
