import { useState } from "preact/hooks";
import type { Preview } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { ValueView } from "../parts/ValueView";

export function RunValueView(props: { run: number; tensor: string; preview: Preview }) {
  return <Shown key={props.tensor} {...props} />;
}

function Shown({ run, tensor, preview }: Parameters<typeof RunValueView>[0]) {
  const store = useStore();
  const [place, onPlace] = useState({ item: 0, page: 0 });
  const query = preview.shape.length > 1 ? { run, tensor, ...place } : null;
  const gallery = useReply("activation", query, { quiet: true, fresh: true }).reply?.gallery;
  return (
    <ValueView
      preview={preview}
      shown={gallery ? { gallery, place, onPlace } : undefined}
      onSlice={async (slice) => (await store.ask("run_value", { run, tensor, slice })).preview ?? preview}
    />
  );
}
