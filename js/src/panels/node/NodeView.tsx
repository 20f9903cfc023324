import { FAMILY_HUES, hue } from "../../canvas/colours";
import type { NodeDetails, NodeFacts } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { NodeChanges } from "../overview/Changes";
import { CopyButton } from "../parts/CopyButton";
import { Field } from "../parts/Field";
import { Link, Name, NodeLink, ScopeLink } from "../parts/NodeLink";
import { Section, useFold } from "../parts/Section";
import { Callout } from "../parts/Status";
import { StoredValue } from "../parts/StoredValue";
import { Verdict } from "../run/Verdict";
import { Attrs } from "./Attrs";
import { AsideButton, TraceButton } from "./actions";
import { LastValue } from "./LastRun";
import { LayerConfig } from "./LayerConfig";
import { Inputs, Outputs } from "./Ports";
import { NodeText, OpText } from "./RawText";

interface Props {
  node: NodeDetails;
  more: number;
  onMore: () => void;
}

export function NodeView({ node, more, onMore }: Props) {
  const { traits } = useStore();
  const { path } = node;
  const facts = useReply("node_facts", { path, more }, { quiet: true });
  const note = Object.hasOwn(traits.notes.value, path) && traits.notes.value[path];
  const change = facts.reply?.change;
  const ports = { node, facts: facts.reply, onMore };
  return (
    <>
      <header class="gw-intro">
        <div class="gw-title">
          <h3>
            <Field of="NodeDef.name">
              <Name text={path} />
            </Field>
          </h3>
          <CopyButton text={path} label="Copy op name" />
        </div>
        <div class="gw-pills">
          <b class="gw-pill" style={node.family ? `--gw-own:${hue(FAMILY_HUES[node.family])}` : ""}>
            <Field of="NodeDef.op">
              {node.kind === "op" ? node.op : node.kind === "ghost" ? "missing" : node.kind}
            </Field>
          </b>
          {node.family && <span class="gw-muted">family: {traits._start.value.family_titles[node.family]}</span>}
        </div>
        {node.summary && <p>{node.summary}</p>}
        {change && <NodeChanges change={change} />}
        <Verdict at={path} />
        {note && <Callout tone="note">{note}</Callout>}
        {facts.reply?.problems.map((problem) => (
          <Callout key={problem} tone="warning">
            {problem}
          </Callout>
        ))}
        {facts.error && <Callout tone="error">{facts.error}</Callout>}
        <div class="gw-actions">
          <button type="button" class="gw-button" onClick={() => (traits.tab.value = "run")}>
            Run this
          </button>
          <TraceButton way="upstream" />
          <TraceButton way="downstream" />
          <AsideButton path={path} />
        </div>
      </header>
      {node.value && (
        <Section title="Value" note={node.value === "variable" && "in the checkpoint"}>
          <StoredValue source="node" name={path} />
        </Section>
      )}
      {!node.value && (
        <LastValue tensor={traits.selected.value?.match(/:\d+$/) ? traits.selected.value : `${path}:0`} />
      )}
      <LayerConfig layer={node.layer} />
      <Inputs {...ports} />
      <Outputs {...ports} />
      {node.attrs.length > 0 && (
        <Section title="Attrs" field="NodeDef.attr">
          <Attrs rows={node.attrs} changed={change?.values ?? []} onMore={onMore} />
        </Section>
      )}
      <Section title="Details">
        <Details node={node} facts={facts.reply} />
      </Section>
      {node.kind === "op" && (
        <Section title="NodeDef" note="raw text" closed>
          <NodeText path={path} />
        </Section>
      )}
      {node.op_source && (
        <Section title="OpDef" note="raw text" closed>
          <OpText op={node.op} />
        </Section>
      )}
    </>
  );
}

function Details({ node, facts }: { node: NodeDetails; facts?: NodeFacts }) {
  return (
    <dl class="gw-pairs">
      <dt>role</dt>
      <dd>{node.role}</dd>
      <dt>
        <Field of="NodeDef.device" />
      </dt>
      <dd>{node.device || <span class="gw-muted">any</span>}</dd>
      {node.caller && (
        <>
          <dt>in function</dt>
          <dd>
            {node.function}, called by <NodeLink path={node.caller} />
          </dd>
        </>
      )}
      {node.callees.map(({ attr, function: name, scope }) => (
        <>
          <dt>calls ({attr})</dt>
          <dd>{scope ? <ScopeLink path={scope} label={name} /> : `${name}, which the file lacks`}</dd>
        </>
      ))}
      {!!facts?.collections.length && (
        <>
          <dt>
            <Field of="MetaGraphDef.collection_def">collections</Field>
          </dt>
          <dd class="gw-wrap">
            {facts.collections.map((key) => (
              <CollectionLink key={key} name={key} />
            ))}
          </dd>
        </>
      )}
      <dt>
        <Field of="OpDef.name">OpDef</Field>
      </dt>
      <dd>
        {node.op_source ?? "none"}
        <div class="gw-wrap gw-muted">
          {node.op_flags.map((flag) => (
            <Field key={flag} of={`OpDef.${flag}`} />
          ))}
        </div>
      </dd>
    </dl>
  );
}

function CollectionLink({ name }: { name: string }) {
  const { tab } = useStore().traits;
  const [, setOpen] = useFold(`collection ${name}`, false);
  const show = () => {
    setOpen(true);
    tab.value = "collections";
  };
  return <Link onClick={show}>{name}</Link>;
}
