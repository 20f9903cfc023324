import { useState } from "preact/hooks";
import type { FileSummary } from "../../protocol";
import { messageOf } from "../../source/source";
import { useReply, useStore } from "../../store/hooks";
import { Link } from "../parts/NodeLink";
import { counted } from "../parts/numbers";
import { Section } from "../parts/Section";
import { Answer, Callout } from "../parts/Status";

import { Changes } from "./Changes";
import { Costs } from "./Costs";
import { Endpoints } from "./Endpoints";
import { FileSections } from "./FileSections";
import { Layers } from "./Layers";
import { Problems } from "./Problems";

export function OverviewTab() {
  return (
    <Answer to={useReply("file", {}, { quiet: true })}>
      {(file) => (
        <div key={file.choice}>
          {file.lists_changes ? <Changes /> : <FileHead file={file} />}
          {file.node_count > 0 ? <Sections file={file} /> : <NoGraph />}
        </div>
      )}
    </Answer>
  );
}

function Sections({ file }: { file: FileSummary }) {
  return (
    <>
      <Section title="Inputs and outputs">
        <Endpoints brief={file.is_large} />
      </Section>
      <Problems closed={file.is_large} />
      <Section title="Layers" closed={file.is_large}>
        <Layers />
      </Section>
      <Section title="Costs" note="parameters, bytes, multiply-adds" closed>
        <Costs />
      </Section>
      <FileSections file={file} />
    </>
  );
}

function NoGraph() {
  const { tab } = useStore().traits;
  return (
    <p class="gw-blank">
      This stores no graph. Any values that it holds are under{" "}
      <Link onClick={() => (tab.value = "variables")}>Variables</Link>.
    </p>
  );
}

function FileHead({ file }: { file: FileSummary }) {
  const store = useStore();
  const [error, setError] = useState("");
  const choose = (list: HTMLSelectElement) =>
    store.ask("choose_graph", { index: list.selectedIndex }, { fresh: true }).catch((failure) => {
      list.selectedIndex = file.choice;
      setError(messageOf(failure));
    });
  return (
    <header class="gw-intro">
      <h3>{file.label}</h3>
      <p class="gw-muted">
        {file.kind}, {counted(file.node_count, "node")}
        {file.function_count > 0 && `, ${counted(file.function_count, "function")}`}. {file.weights_note}
      </p>
      {file.choices.length > 1 && (
        <select class="gw-field" aria-label="Graph to show" onChange={(event) => choose(event.currentTarget)}>
          {file.choices.map((label, index) => (
            <option key={index} selected={index === file.choice}>
              {label}
            </option>
          ))}
        </select>
      )}
      {error && <Callout tone="error">{error}</Callout>}
      {file.warnings.map((warning) => (
        <Callout key={warning} tone="warning">
          {warning}
        </Callout>
      ))}
    </header>
  );
}
