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
  return (
    <Answer to={useReply(request, { source, name, slice: null }, how)}>
      {(preview) => (
        <ValueView preview={preview} onSlice={(slice) => store.ask(request, { source, name, slice }, how)} />
      )}
    </Answer>
  );
}
