import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useStore } from "../../store/hooks";
import { whole } from "./numbers";

const GROWTH = 4;

interface Props {
  count?: number;
  /** The rest is here already, and need not be asked for. */
  isLoaded?: boolean;
  onClick(): void;
}

/** Offers the rest of a list. Without a count, it offers the rest of a value. */
export function More({ count, isLoaded, onClick }: Props) {
  const isAbsent = useStore().source.kernel.value === "absent";
  if (count !== undefined && count <= 0) return null;
  if (isAbsent && !isLoaded) {
    return <span class="gw-muted gw-more">{count ? `${whole(count)} more` : "more"}, with a running kernel</span>;
  }
  return (
    <button type="button" class="gw-link gw-more" onClick={onClick}>
      {count ? `${whole(count)} more…` : "more…"}
    </button>
  );
}

/** The first items of a long list, and the button that shows more. */
export function useFirst<Item>(items: Item[], first: number): [Item[], ComponentChildren] {
  const [limit, setLimit] = useState(first);
  return [
    items.slice(0, limit),
    <More key="more" isLoaded count={items.length - limit} onClick={() => setLimit(limit * GROWTH)} />,
  ];
}
