import { useRef, useState } from "preact/hooks";
import type { Classes, Preview } from "../../protocol";
import { messageOf } from "../../source/source";
import { useReply, useStore } from "../../store/hooks";
import { counted } from "../parts/numbers";
import { Runs } from "./runs";
import { Why } from "./Why";

interface Scores {
  run: number;
  tensor: string;
}

/** The best five of a vector of scores. */
export function TopClasses({ classes: { count, rows, likely }, run, tensor }: Scores & { classes: Classes }) {
  const store = useStore();
  const { namesRevision } = store.part(Runs);
  const given = useReply("class_names", {}, { fresh: true, revision: namesRevision.value }).reply?.names ?? [];
  const names = given.length === count ? given : [];
  const [wanted, setWanted] = useState(false);
  const [row, setRow] = useState(0);
  const [chosen, setChosen] = useState<number | null>(null);
  if (!likely && !wanted && names.length === 0) {
    return (
      <button type="button" class="gw-link gw-fine" onClick={() => setWanted(true)}>
        Show as classes
      </button>
    );
  }
  return (
    <div class="gw-classes">
      {rows.length > 1 && (
        <label class="gw-muted">
          Item of the batch{" "}
          <select
            class="gw-field"
            onChange={(event) => {
              setRow(event.currentTarget.selectedIndex);
              setChosen(null);
            }}
          >
            {rows.map((_, index) => (
              <option key={index}>{index}</option>
            ))}
          </select>
        </label>
      )}
      <ol aria-label="Top classes">
        {rows[row]?.map(({ index, text, share }) => (
          <li key={index} style={`--share:${share * 100}%`}>
            <button
              type="button"
              title="Why this class?"
              aria-pressed={index === chosen}
              onClick={() => setChosen(index === chosen ? null : index)}
            >
              <span>
                {names[index] || "class"} <span class={names[index] ? "gw-muted gw-fine" : undefined}>{index}</span>
              </span>
              <span class="gw-code">{text}</span>
            </button>
          </li>
        ))}
      </ol>
      {chosen !== null ? (
        <Why query={{ run, tensor, item: row, index: chosen }} subject={names[chosen] || `class ${chosen}`} />
      ) : (
        store.source.kernel.value !== "absent" && <small class="gw-muted">Why this class? Click one to see.</small>
      )}
      {given.length > 0 && names.length === 0 && (
        <small class="gw-fault">
          {counted(given.length, "name")} do not fit {count.toLocaleString("en")} classes.
          {count === given.length + 1 && " Class 0 is often a background: add a first line for it."}
        </small>
      )}
      <Naming hasNames={given.length > 0} />
    </div>
  );
}

/** For a model that gives one number, such as a probability of yes or a prediction. */
export function WhyValue({ run, tensor, preview: { dtype, shape } }: Scores & { preview: Preview }) {
  const isLive = useStore().source.kernel.value !== "absent";
  const [wanted, setWanted] = useState(false);
  if (!isLive || !dtype.includes("float") || !shape[0] || shape.slice(1).some((size) => size !== 1)) return null;
  const subject = shape[0] > 1 ? "the first value" : "this value";
  if (wanted) return <Why query={{ run, tensor, item: 0, index: 0 }} subject={subject} />;
  return (
    <button type="button" class="gw-link gw-fine" onClick={() => setWanted(true)}>
      Why {subject}?
    </button>
  );
}

function Naming({ hasNames }: { hasNames: boolean }) {
  const store = useStore();
  const runs = store.part(Runs);
  const picker = useRef<HTMLInputElement>(null);
  const [state, setState] = useState<{ error?: string } | null>(null);
  if (store.source.kernel.value === "absent") return null;
  if (!state) {
    return (
      <button type="button" class="gw-link gw-fine" onClick={() => setState({})}>
        {hasNames ? "Change the names…" : "Name the classes…"}
      </button>
    );
  }

  async function name(source: string | File) {
    try {
      const text = typeof source === "string" ? source : await runs.upload(source);
      await store.ask("name_classes", { text }, { fresh: true });
      runs.namesRevision.value++;
      setState(null);
    } catch (error) {
      setState({ error: messageOf(error) });
    }
  }

  return (
    <>
      <div class="gw-actions">
        <input
          class="gw-field gw-grow"
          aria-label="Class names"
          placeholder="cat, dog, … or a variable, then Enter"
          ref={(input) => void (input && !state.error && input.focus({ preventScroll: true }))}
          onKeyDown={({ key, isComposing, currentTarget }) => {
            if (key === "Enter" && !isComposing) name(currentTarget.value);
            if (key === "Escape") setState(null);
          }}
        />
        <button type="button" class="gw-button" onClick={() => picker.current?.click()}>
          File…
        </button>
        <input
          type="file"
          hidden
          aria-label="Labels file"
          ref={picker}
          onChange={({ currentTarget: input }) => {
            if (input.files?.[0]) name(input.files[0]);
            input.value = "";
          }}
        />
      </div>
      {state.error && (
        <small class="gw-fault" role="alert">
          {state.error}
        </small>
      )}
    </>
  );
}
