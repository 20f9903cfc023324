import { useStore } from "../../store/hooks";
import { NodeLink } from "../parts/NodeLink";
import { Callout } from "../parts/Status";
import { Runs } from "./runs";

/** The start of a quoted path, up to its innermost function. */
const CALLS = /"[^" ]*:[a-z_]+\//g;

/** Of the comparison that the run on show belongs to. With `at`, only if that node is where the two part. */
export function Verdict({ at }: { at?: string }) {
  const parting = useStore().part(Runs).parting.value;
  if (!parting || (at && parting.first?.replace(/:\d+$/, "") !== at)) return null;
  return (
    <Callout tone={parting.first ? "error" : parting.agrees ? "note" : "warning"}>
      {parting.sentences.join(" ").replace(CALLS, '"…/')}{" "}
      {parting.first && !at && <NodeLink path={parting.first} label="Show the node" stay />}
    </Callout>
  );
}
