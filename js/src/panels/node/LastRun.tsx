import { useReply, useStore } from "../../store/hooks";
import { NodeLink } from "../parts/NodeLink";
import { Section } from "../parts/Section";
import { RunValueView } from "../run/RunValueView";
import { Runs } from "../run/runs";

/** What a tensor held in the last run, if that kept it. */
export function LastValue({ tensor, isNamed }: { tensor: string; isNamed?: boolean }) {
  const run = useStore().part(Runs).ended.value?.run;
  const { reply, loading } = useReply("run_value", run ? { run, tensor, slice: null } : null, { quiet: true });
  if (!run || loading || !reply?.preview) return null;
  return (
    <Section title="In the last run">
      <div class="gw-value">
        {isNamed && <NodeLink path={tensor} label={tensor.split("/").slice(-2).join("/")} />}
        {reply.note && <small class="gw-muted">{reply.note}</small>}
        <RunValueView run={run} tensor={tensor} preview={reply.preview} />
      </div>
    </Section>
  );
}

export function LastScopeValue({ path }: { path: string }) {
  const store = useStore();
  const run = store.part(Runs).ended.value?.run;
  const query = run ? { run, path, options: store.options.value } : null;
  const tensor = useReply("scope_result", query, { quiet: true }).reply?.tensor;
  return tensor ? <LastValue tensor={tensor} isNamed /> : null;
}
