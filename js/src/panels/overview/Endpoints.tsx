import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { EndpointList, EndpointRow, FeatureRow } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { CopyButton, Snippet } from "../parts/CopyButton";
import { useFirst } from "../parts/More";
import { NodeLink } from "../parts/NodeLink";
import { whole } from "../parts/numbers";
import { useFold } from "../parts/Section";
import { Answer, Callout } from "../parts/Status";
import { Preprocessing } from "./Layers";

const GROUPS = {
  inputs: { title: "Inputs", first: 4 },
  outputs: { title: "Outputs, best first", first: 3 },
  losses: { title: "Losses", first: 1 },
  metrics: { title: "Metrics", first: 1 },
  train_ops: { title: "Train ops", first: 1 },
};
const FIRST_NEEDS = 6;

/** With `brief`, shapes and needed inputs, which take a pass over the graph, wait until they are asked for. */
export function Endpoints({ brief }: { brief: boolean }) {
  const [detailed, setDetailed] = useFold("endpoint details", !brief);
  return (
    <Answer to={useReply("endpoints", {}, { quiet: true })}>
      {({ lists }) => (
        <>
          {lists.map((list) => (
            <Fragment key={list.group}>
              <Group {...list} detailed={detailed} />
              {list.group === "inputs" && detailed && <Preprocessing />}
            </Fragment>
          ))}
          {!detailed && (
            <div>
              <button type="button" class="gw-button" onClick={() => setDetailed(true)}>
                Show shapes, feeds and code
              </button>
            </div>
          )}
        </>
      )}
    </Answer>
  );
}

function Group({ group, rows, count, detailed }: EndpointList & { detailed: boolean }) {
  const { title, first } = GROUPS[group];
  const [shown, more] = useFirst(rows, first);
  if (count === 0 && group !== "inputs" && group !== "outputs") return null;
  return (
    <div class="gw-endpoints" data-group={group}>
      <h4>{title}</h4>
      {count === 0 && <span class="gw-muted">None found.</span>}
      <ol>
        {shown.map((row) => (
          <Endpoint key={row.name} group={group} detailed={detailed} {...row} />
        ))}
      </ol>
      {more}
      {shown.length === rows.length && count > rows.length && (
        <span class="gw-muted">and {whole(count - rows.length)} others</span>
      )}
    </div>
  );
}

interface EndpointProps extends EndpointRow {
  group: EndpointList["group"];
  detailed: boolean;
}

function Endpoint({ group, name, kind, reason, detailed }: EndpointProps) {
  const { reply, error } = useReply("endpoint", detailed ? { group, name } : null, { quiet: true });
  const [needs, more] = useFirst(reply?.needs ?? [], FIRST_NEEDS);
  const [showsCode, setShowsCode] = useState(false);
  return (
    <li>
      <div class="gw-wrap">
        <span class="gw-title">
          <b>
            <NodeLink path={name} />
          </b>
          <CopyButton text={name} label={`Copy ${name}`} />
        </span>
        {group === "inputs" && kind !== "data" && <span class="gw-pill gw-fine">{kind}</span>}
        <span class="gw-code gw-muted gw-end">{reply?.type}</span>
      </div>
      <p class="gw-muted">{reason}</p>
      {!!reply?.features?.length && <Features features={reply.features} />}
      {reply?.snippet && (
        <div class="gw-wrap gw-fine">
          <span class="gw-muted">{needs.length ? "needs" : "needs no feeds"}</span>
          {needs.map((need) => (
            <NodeLink key={need} path={need} />
          ))}
          {more}
          <button
            type="button"
            class="gw-link gw-end"
            aria-expanded={showsCode}
            onClick={() => setShowsCode(!showsCode)}
          >
            {showsCode ? "hide code" : "show code"}
          </button>
        </div>
      )}
      {showsCode && reply?.snippet && <Code group={group} name={name} recorded={reply.snippet} />}
      {error && <Callout tone="error">{error}</Callout>}
    </li>
  );
}

function Features({ features }: { features: FeatureRow[] }) {
  const [shown, more] = useFirst(features, FIRST_NEEDS);
  return (
    <>
      <p class="gw-muted">It takes serialized tf.Examples, with these features:</p>
      <dl class="gw-pairs gw-features" aria-label="Features">
        {shown.map(({ name, type, required }) => (
          <>
            <dt>{name}</dt>
            <dd class="gw-code">
              {type}
              {required && <span class="gw-muted"> required</span>}
            </dd>
          </>
        ))}
      </dl>
      {more}
    </>
  );
}

/** The recorded code may be shared, so it lacks the user's folders. A kernel gives them. */
function Code({ group, name, recorded }: { group: EndpointList["group"]; name: string; recorded: string }) {
  const isLive = useStore().source.kernel.value === "live";
  const { reply, loading } = useReply("endpoint_code", isLive ? { group, name } : null, { fresh: true, quiet: true });
  if (loading) return <span class="gw-muted gw-fine">Waiting for the kernel…</span>;
  return <Snippet text={reply?.snippet ?? recorded} label={`Copy code that runs ${name}`} />;
}
