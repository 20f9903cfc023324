import type { NeighbourList, ScopeDetails, ScopeQuery } from "../../protocol";
import { AsideGroups } from "../../store/aside";
import { useReply, useStore } from "../../store/hooks";
import { Totals, Uncounted } from "../overview/Costs";
import { CopyButton } from "../parts/CopyButton";
import { useFirst } from "../parts/More";
import { Name, NodeLink, ScopeLink } from "../parts/NodeLink";
import { counted, whole } from "../parts/numbers";
import { OpCounts } from "../parts/OpCounts";
import { Section } from "../parts/Section";
import { Answer } from "../parts/Status";

import { AsideButton } from "./actions";
import { LastScopeValue } from "./LastRun";
import { LayerConfig } from "./LayerConfig";

const FIRST_NEIGHBOURS = 8;

export function ScopeView({ path }: { path: string }) {
  const store = useStore();
  const query = { options: store.options.value, path };
  const aside = store.part(AsideGroups).of(path);
  const asked = useReply("scope_details", aside ? null : query);
  const isLarge = useReply("file", {}, { quiet: true }).reply?.is_large ?? true;
  if (aside) {
    return (
      <header class="gw-intro">
        <h3>{aside.title}</h3>
        <p class="gw-muted">This is set aside.</p>
        <div>
          <AsideButton path={path} />
        </div>
      </header>
    );
  }
  return (
    <Answer to={asked}>
      {(scope) => (
        <>
          <Head path={path} scope={scope} />
          <LastScopeValue path={path} />
          <LayerConfig layer={scope.layer} />
          <Neighbours title="Takes from" list={scope.sources} />
          <Neighbours title="Gives to" list={scope.targets} />
          <Section title="Ops" id="scope ops" note={counted(scope.ops.length, "kind")}>
            <OpCounts ops={scope.ops} />
          </Section>
          <Section title="Parameters and costs" closed={isLarge}>
            <ScopeCosts query={query} />
          </Section>
        </>
      )}
    </Answer>
  );
}

function kindOf(scope: ScopeDetails): string {
  if (scope.layer) return `Keras ${scope.layer.class_name}`;
  return scope.function ? "function" : scope.kind === "scope" ? "name scope" : scope.kind;
}

function Head({ path, scope }: { path: string; scope: ScopeDetails }) {
  const { picture, traits } = useStore();
  const isEntered = traits.entered.value === path;
  return (
    <header class="gw-intro">
      <div class="gw-title">
        <h3>
          <Name text={scope.title} />
        </h3>
        <CopyButton text={path} label="Copy scope path" />
      </div>
      <div class="gw-pills">
        <b class="gw-pill">{kindOf(scope)}</b>
        <span class="gw-muted">{counted(scope.node_count, "node")} in this view</span>
      </div>
      {scope.function && <p class="gw-code">{scope.function}</p>}
      <div class="gw-actions">
        <button type="button" class="gw-button" disabled={isEntered} onClick={() => picture.toggle(path)}>
          {picture.shown.value?.scopes.has(path) ? "Close" : "Open"}
        </button>
        <button type="button" class="gw-button" onClick={() => (traits.entered.value = isEntered ? "" : path)}>
          {isEntered ? "Leave" : "Enter"}
        </button>
        <AsideButton path={path} group={{ title: scope.title, paths: scope.aside }} />
      </div>
    </header>
  );
}

function Neighbours({ title, list: { rows, count } }: { title: string; list: NeighbourList }) {
  const [shown, more] = useFirst(rows, FIRST_NEIGHBOURS);
  if (count === 0) return null;
  return (
    <Section title={title} note={whole(count)}>
      <ul>
        {shown.map(({ is_node, ...link }) => (
          <li key={link.path + is_node}>{is_node ? <NodeLink {...link} /> : <ScopeLink {...link} />}</li>
        ))}
      </ul>
      {more}
    </Section>
  );
}

function ScopeCosts({ query }: { query: ScopeQuery }) {
  return (
    <Answer to={useReply("scope_costs", query, { quiet: true })}>
      {(totals) => (
        <>
          <Totals totals={totals} />
          <Uncounted totals={totals} />
        </>
      )}
    </Answer>
  );
}
