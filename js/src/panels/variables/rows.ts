import { signal } from "@preact/signals";
import type { VariableRow } from "../../protocol";

export type Column = "name" | "shape" | "dtype" | "trainable" | "size";

/** What the user chose in the table, which outlives a change of tab. */
export class TableState {
  readonly filter = signal("");
  readonly order = signal<{ column: Column; sign: number } | null>(null);
  readonly opened = signal<string | null>(null);
  readonly slots = signal(true);
  /** The folders of the tree that the user opened or closed. */
  readonly toggled = signal(new Set<string>());
}

export interface Line {
  row: VariableRow;
  /** Set for a slot, which comes right after its variable. */
  owner?: VariableRow;
  /** In a tree: its name within its folder, and how many folders are around it. */
  label?: string;
  depth?: number;
}

export function compactShape({ shape }: VariableRow): string {
  return shape.replace(/[[\]]/g, "").replaceAll(", ", "×");
}

/** The rows to show, in order. A variable stays for as long as one of its slots matches the filter. */
export function arrange(rows: VariableRow[], state: TableState): Line[] {
  const words = state.filter.value.toLowerCase().split(/\s+/);
  const matches = (row: VariableRow) => {
    const text =
      `${row.name} ${compactShape(row)} ${row.dtype} ${row.key ?? ""} ${row.problem ? "problem" : ""}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const slotsByOwner = new Map(rows.filter((row) => !row.slot_of).map((row) => [row.name, [] as VariableRow[]]));
  const owners: VariableRow[] = [];
  for (const row of rows) ((row.slot_of && slotsByOwner.get(row.slot_of)) || owners).push(row);

  const order = state.order.value;
  if (order) {
    const { compare } = new Intl.Collator("en", { numeric: true });
    const { column, sign } = order;
    owners.sort(
      ({ [column]: a }, { [column]: b }) => sign * (typeof a === "string" ? compare(a, `${b}`) : Number(a) - Number(b)),
    );
  }
  return owners.flatMap((owner) => {
    const slots = state.slots.value ? (slotsByOwner.get(owner.name) ?? []).filter(matches) : [];
    return slots.length || matches(owner) ? [{ row: owner }, ...slots.map((row) => ({ row, owner }))] : [];
  });
}
