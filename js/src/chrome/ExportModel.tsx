import { useEffect, useState } from "preact/hooks";
import { Snippet } from "../panels/parts/CopyButton";
import { Answer, Callout } from "../panels/parts/Status";
import type { ExportChoice, Exported } from "../protocol";
import { messageOf } from "../source/source";
import { useReply, useStore } from "../store/hooks";

const MOST_OUTPUTS = 3;

/** Has the kernel write the model, or the part that the selected node needs. */
export function ExportModel() {
  const selected = useStore().traits.selected.value;
  const asked = useReply("export_choices", { selected }, { fresh: true });
  const [format, setFormat] = useState<string>();
  return (
    <div class="gw-export">
      <Answer to={asked}>
        {({ choices }) => {
          const choice = choices.find((each) => each.format === format) ?? choices[0];
          if (!choice) return <p class="gw-muted">This model cannot be saved in another format.</p>;
          return (
            <>
              <label>
                Save the model as
                <select class="gw-field" value={format} onChange={(event) => setFormat(event.currentTarget.value)}>
                  {choices.map((each) => (
                    <option key={each.format} value={each.format}>
                      {each.title}
                    </option>
                  ))}
                </select>
              </label>
              <Saving choice={choice} selected={selected} />
            </>
          );
        }}
      </Answer>
    </div>
  );
}

function Saving({ choice, selected }: { choice: ExportChoice; selected: string | null }) {
  const store = useStore();
  const [outcome, setOutcome] = useState<{ done?: Exported; error?: string; working?: true }>({});
  useEffect(() => setOutcome({}), [choice]);
  const { done, error, working } = outcome;
  function save() {
    if (working) return; // a disabled button would lose the focus, which closes the menu
    setOutcome({ working: true });
    store.ask("export_model", { selected, format: choice.format, overwrite: !!done?.exists }, { fresh: true }).then(
      (reply) => setOutcome({ done: reply }),
      (failure) => setOutcome({ error: messageOf(failure) }),
    );
  }
  const more = choice.outputs.length - MOST_OUTPUTS;
  return (
    <>
      <p class="gw-muted">
        {choice.outputs.length > 0 ? (
          <>
            For <span class="gw-code">{choice.outputs.slice(0, MOST_OUTPUTS).join(", ")}</span>
            {more > 0 && ` and ${more} more`}.
          </>
        ) : (
          "For the whole graph."
        )}{" "}
        Select a node to make it the output.
      </p>
      <Snippet text={choice.python} label="Copy the Python that saves it" />
      <button type="button" class="gw-button" aria-busy={working} onClick={save}>
        {working ? "Saving…" : `${done?.exists ? "Replace" : "Save"} ${choice.file}`}
      </button>
      {error && <Callout tone="error">{error}</Callout>}
      {done?.exists && <Callout tone="warning">{done.path} already exists.</Callout>}
      {done && !done.exists && (
        <Callout tone="note">
          Wrote {done.path}
          {done.changes.length > 0 && `: ${done.changes.join(", ")}`}.
        </Callout>
      )}
      {done?.warnings.map((warning) => (
        <Callout key={warning} tone="warning">
          {warning}
        </Callout>
      ))}
    </>
  );
}
