import { useEffect, useId, useRef, useState } from "preact/hooks";
import type { FeedField, FeedVerdict, PlanQuery } from "../../protocol";
import { messageOf } from "../../source/source";
import { useStore } from "../../store/hooks";
import { NodeLink } from "../parts/NodeLink";
import { ImageOptions } from "./ImageOptions";
import { RecordForm } from "./RecordForm";
import { Runs } from "./runs";

const GENERATORS = ["zeros", "ones", "random", "range"];
const UPLOAD = "\u0000upload";
const CHECK_AFTER_MS = 350;

interface Props {
  field: FeedField;
  query: PlanQuery;
  onEnter(): void;
}

export function FeedInput({ field, query, onEnter }: Props) {
  const store = useStore();
  const runs = store.part(Runs);
  const { name } = field;
  const [verdictId, filePicker] = [useId(), useRef<HTMLInputElement>(null)];
  const [variables, setVariables] = useState<string[]>([]);
  const [typed, verdict] = [runs.texts.value[name], runs.verdicts.value[name]];
  const text = typed ?? field.text;
  const hasDefault = field.optional || field.removable === "default";
  const status = runs.status.value;
  const isRunning = status?.state === "running";
  const isUnused = isRunning && typed !== undefined && name in status.feeds && status.feeds[name] !== typed;

  function judge(found: FeedVerdict | undefined) {
    const { [name]: _, ...others } = runs.verdicts.peek();
    runs.verdicts.value = found ? { ...others, [name]: found } : others;
  }

  useEffect(() => {
    if (typed === undefined) return;
    const check = async () => {
      const isBlank = hasDefault && !typed.trim();
      const found = isBlank
        ? undefined
        : await store.ask("check_feed", { name, text: typed }, { fresh: true, quiet: true });
      if (runs.texts.peek()[name] === typed) judge(found);
    };
    const timer = setTimeout(() => check().catch(() => {}), typed.startsWith("file:") ? 0 : CHECK_AFTER_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  /** A half-typed number must not steer a training run, so this waits for Enter or for the focus to leave. */
  function steer(changed: string) {
    const status = runs.status.peek();
    if (status?.state !== "running" || status.feeds[name] === changed || !changed.trim()) return;
    store.ask("steer_run", { name, text: changed }, { fresh: true }).then(judge, store.report);
  }

  function fill(changed: string) {
    runs.type(name, changed);
    steer(changed);
  }

  function choose(select: HTMLSelectElement) {
    const sizes = /^\w+(\([\d, ]*\))$/.exec(text)?.[1] ?? "";
    if (select.value === UPLOAD) filePicker.current?.click();
    else fill(select.value + (GENERATORS.includes(select.value) ? sizes : ""));
    select.value = "";
  }

  const listVariables = () =>
    store.ask("feed_choices", query, { fresh: true, quiet: true }).then(
      (choices) => setVariables(choices.variables),
      () => {},
    );

  return (
    <li class="gw-feed">
      <div>
        <NodeLink path={name} label={field.key ?? undefined} stay />
        <span class="gw-code gw-muted">{field.type}</span>
        {field.removable && (
          <button type="button" class="gw-link gw-fine" onClick={() => runs.drop(name)}>
            {field.removable === "default" ? "use its default" : "compute it instead"}
          </button>
        )}
      </div>
      <div>
        <textarea
          class="gw-field gw-code"
          rows={1}
          aria-label={name}
          aria-invalid={verdict?.fits === false}
          aria-describedby={verdictId}
          placeholder={hasDefault ? "its default" : "a literal, a generator or a variable"}
          spellcheck={false}
          value={text}
          onInput={(event) => runs.type(name, event.currentTarget.value)}
          onBlur={() => typed !== undefined && steer(typed)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
            event.preventDefault();
            if (isRunning) steer(text);
            else onEnter();
          }}
        />
        <select
          class="gw-field"
          aria-label="Fill this feed"
          title="Fill from a generator, a variable or a file"
          value=""
          onFocus={listVariables}
          onPointerEnter={listVariables}
          onChange={(event) => choose(event.currentTarget)}
        >
          <option value="" hidden />
          {GENERATORS.map((generator) => (
            <option key={generator}>{generator}</option>
          ))}
          <option value={UPLOAD}>{field.features.length ? "Upload a CSV…" : "Upload a .npy or an image…"}</option>
          <optgroup label="Notebook variables">
            {variables.map((variable) => (
              <option key={variable} value={GENERATORS.includes(variable) ? `$${variable}` : variable}>
                {variable}
              </option>
            ))}
          </optgroup>
        </select>
        <input
          type="file"
          hidden
          ref={filePicker}
          onChange={({ currentTarget: picker }) => {
            const refuse = (error: unknown) => judge({ fits: false, text: messageOf(error) });
            // The next picture is most likely wanted in the same way.
            const options = text.startsWith("file:") ? (/ *\|.*/.exec(text)?.[0] ?? "") : "";
            if (picker.files?.[0]) runs.upload(picker.files[0]).then((file) => fill(file + options), refuse);
            picker.value = "";
          }}
        />
      </div>
      <small
        id={verdictId}
        class={verdict?.fits === false ? "gw-fault" : "gw-muted"}
        role={verdict?.fits === false ? "alert" : undefined}
      >
        {verdict?.text}
        {isUnused && verdict?.fits && ". Press Enter to use it in this run."}
      </small>
      {field.features.length > 0 && (
        <RecordForm
          features={field.features}
          text={text}
          onChange={(record) => runs.type(name, record)}
          onEnter={onEnter}
        />
      )}
      {verdict?.image && text.startsWith("file:") && <ImageOptions image={verdict.image} text={text} onChange={fill} />}
    </li>
  );
}

/** Makes any tensor upstream a feed, which cuts the graph there. */
export function AddFeed({ query }: { query: PlanQuery }) {
  const store = useStore();
  const runs = store.part(Runs);
  const [tensors, setTensors] = useState<string[] | null>(null);
  useEffect(() => setTensors(null), [JSON.stringify(query)]);
  if (!tensors) {
    const list = () =>
      store.ask("feed_choices", query, { fresh: true }).then((choices) => setTensors(choices.tensors), store.report);
    return (
      <button type="button" class="gw-link gw-fine" onClick={list}>
        Feed a tensor upstream…
      </button>
    );
  }
  return (
    <select
      class="gw-field"
      aria-label="Tensor to feed"
      onChange={(event) => (runs.cuts.value = [...runs.cuts.value, event.currentTarget.value])}
    >
      <option hidden>{tensors.length ? "Choose a tensor" : "Nothing upstream is computed"}</option>
      {tensors.map((tensor) => (
        <option key={tensor}>{tensor}</option>
      ))}
    </select>
  );
}
