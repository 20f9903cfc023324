import { useState } from "preact/hooks";
import type { ValueQuery } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { Answer } from "./Status";
import { ValueView } from "./ValueView";

interface Props extends Omit<ValueQuery, "slice"> {
  /** Shows the session's value instead, and asks again whenever this changes. */
  live?: string;
}

/** A value that the file or its checkpoint holds. */
export function StoredValue(props: Props) {
  return <Fetched key={`${props.source} ${props.name} ${!props.live}`} {...props} />;
}

function Fetched({ source, name, live }: Props) {
  const store = useStore();
  const [request, how] = [live ? "live_value" : "value", { fresh: !!live, revision: live }] as const;
  const asked = useReply(request, { source, name, slice: null }, how);
  const [place, onPlace] = useState({ item: 0, page: 0 });
  const query = !live && asked.reply?.shape.length === 4 ? { source, name, ...place } : null;
  const gallery = useReply("kernels", query, { quiet: true }).reply?.gallery;
  return (
    <Answer to={asked}>
      {(preview) => (
        <ValueView
          preview={preview}
          shown={gallery ? { gallery, place, onPlace } : undefined}
          onSlice={(slice) => store.ask(request, { source, name, slice }, how)}
        />
      )}
    </Answer>
  );
}
