import type { FeatureRow } from "../../protocol";

interface Props {
  features: FeatureRow[];
  /** The field's text, which holds the record as JSON once the form is used. */
  text: string;
  onChange(text: string): void;
  onEnter(): void;
}

function recordIn(text: string): Record<string, unknown> | null {
  try {
    const parsed = JSON.parse(text);
    return parsed && typeof parsed === "object" && !Array.isArray(parsed) ? parsed : null;
  } catch {
    return null;
  }
}

/** A box for each feature of one tf.Example. The kernel reads numbers from their text. */
export function RecordForm({ features, text, onChange, onEnter }: Props) {
  const record = recordIn(text) ?? {};

  function change({ name, single }: FeatureRow, typed: string) {
    const others = Object.entries(record).filter(([key]) => key !== name);
    const value = single ? typed : typed.split(/, ?/);
    onChange(JSON.stringify(Object.fromEntries(typed === "" ? others : [...others, [name, value]])));
  }

  return (
    <div class="gw-record">
      {features.map((feature) => {
        const value = Object.hasOwn(record, feature.name) ? record[feature.name] : "";
        const hint = `${feature.type}${feature.required ? ", required" : ""}`;
        return (
          <label key={feature.name}>
            <span title={feature.name}>{feature.name}</span>
            <input
              class="gw-field gw-code"
              placeholder={hint}
              title={feature.single ? hint : `${hint}. Put commas between its values.`}
              value={Array.isArray(value) ? value.join(",") : String(value ?? "")}
              onInput={(event) => change(feature, event.currentTarget.value)}
              onKeyDown={(event) => event.key === "Enter" && !event.isComposing && onEnter()}
            />
          </label>
        );
      })}
    </div>
  );
}
