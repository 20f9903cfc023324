import { useMemo } from "preact/hooks";
import type { VariableRow, VariableTable } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { useFirst } from "../parts/More";
import { Name } from "../parts/NodeLink";
import { compact, counted, whole } from "../parts/numbers";
import { Section } from "../parts/Section";
import { Answer, Callout } from "../parts/Status";
import { Runs } from "../run/runs";
import { arrange, type Column, compactShape, type Line, TableState } from "./rows";
import { type Folder, type TreeLine, treeLines, treeOf } from "./tree";
import { VariableDetails } from "./VariableDetails";

const FIRST_ROWS = 100;
const COLUMNS: Column[] = ["name", "shape", "dtype", "trainable", "size"];

export function VariablesTab() {
  return <Answer to={useReply("variables", {})}>{(table) => <Variables table={table} />}</Answer>;
}

interface Values {
  stored: boolean;
  /** How far each variable of the session has moved from the checkpoint. */
  changes: Map<string, string>;
  revision: string;
}

function useValues({ checkpoint }: VariableTable): Values {
  const { sessionRevision, status } = useStore().part(Runs);
  const seconds = status.value?.state === "running" ? Math.floor(status.value.seconds) : "";
  const revision = `${sessionRevision.value} ${seconds}`;
  const { reply } = useReply("live_variables", {}, { fresh: true, quiet: true, revision });
  return { stored: checkpoint !== null, changes: new Map(Object.entries(reply?.changes ?? {})), revision };
}

function total(rows: VariableRow[]): string {
  return whole(rows.reduce((sum, row) => sum + (row.size ?? 0), 0));
}

function Variables({ table }: { table: VariableTable }) {
  const { filter, slots } = useStore().part(TableState);
  const values = useValues(table);
  if (table.rows.length === 0) {
    return <p class="gw-blank">This graph has no variables. A frozen graph keeps its weights in constants.</p>;
  }
  const variables = table.rows.filter((row) => row.source !== "key");
  const keys = table.rows.filter((row) => row.source === "key");
  const parts = variables.reduce((sum, row) => sum + (row.parts?.length ?? 1), 0);
  const faulty = table.rows.filter((row) => row.problem).length;
  return (
    <>
      <header class="gw-intro">
        <p>
          <b>{variables.length ? counted(variables.length, "variable") : counted(keys.length, "stored tensor")}</b>
          {parts > variables.length && ` in ${counted(parts, "part")}`}
          {variables.length > 0 && `, ${total(variables.filter((row) => row.trainable))} trainable`}
          {variables.length > 0 ? ` of ${total(variables)}` : `, ${total(keys)}`} values
        </p>
        <p class="gw-muted">
          {table.weights_note || (values.stored ? `Values from ${table.checkpoint}.` : "No checkpoint is loaded.")}
        </p>
        {values.changes.size > 0 && (
          <Callout tone="note">
            Runs have changed {counted(values.changes.size, "variable")}. Open one to see it as it is now.
          </Callout>
        )}
        {!table.has_graph && <Callout tone="note">This checkpoint stores values and no graph.</Callout>}
        {faulty > 0 && (
          <Callout tone="warning">{counted(faulty, "value")} cannot be used. Filter by “problem” to list them.</Callout>
        )}
        <div class="gw-actions">
          <input
            class="gw-field gw-grow"
            aria-label="Filter variables"
            placeholder="Filter by name, shape or dtype"
            value={filter}
            onInput={(event) => (filter.value = event.currentTarget.value)}
          />
          {variables.some((row) => row.slot_of) && (
            <button
              type="button"
              class="gw-button"
              title="Show the optimizer's slots"
              aria-pressed={slots}
              onClick={() => (slots.value = !slots.value)}
            >
              Slots
            </button>
          )}
        </div>
      </header>
      {variables.length > 0 && <Table rows={variables} values={values} />}
      {keys.length > 0 &&
        (variables.length > 0 ? (
          <Section title="Stored, but used by no variable" note={whole(keys.length)}>
            <Table rows={keys} values={values} />
          </Section>
        ) : (
          <Table rows={keys} values={values} asTree />
        ))}
    </>
  );
}

/** A tree gives way to a list while it is sorted or filtered. */
function Table({ rows, values, asTree }: { rows: VariableRow[]; values: Values; asTree?: boolean }) {
  const state = useStore().part(TableState);
  const order = state.order.value;
  const tree = useMemo(() => (asTree ? treeOf(rows) : null), [rows, asTree]);
  const isTree = tree && !order && !state.filter.value.trim();
  const [lines, more] = useFirst<Line | TreeLine>(
    isTree ? treeLines(tree, state.toggled.value) : arrange(rows, state),
    FIRST_ROWS,
  );
  const sort = (column: Column) => {
    const first = column === "size" || column === "trainable" ? -1 : 1;
    state.order.value =
      order?.column !== column ? { column, sign: first } : order.sign === first ? { column, sign: -first } : null;
  };
  return (
    <>
      <table class="gw-table gw-variables">
        <thead>
          <tr>
            {COLUMNS.map((column) => (
              <th
                key={column}
                aria-sort={order?.column !== column ? undefined : order.sign > 0 ? "ascending" : "descending"}
              >
                <button type="button" aria-label={column} title={`Sort by ${column}`} onClick={() => sort(column)}>
                  {column === "trainable" ? "train" : column}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {lines.map((line) =>
            "folder" in line ? (
              <FolderRow key={line.folder.path} {...line} />
            ) : (
              <Row key={line.row.source + line.row.name} {...line} values={values} />
            ),
          )}
        </tbody>
      </table>
      {lines.length === 0 && <p class="gw-blank">Nothing matches the filter.</p>}
      {more}
    </>
  );
}

function FolderRow({ folder, label, depth, open }: { folder: Folder; label: string; depth: number; open: boolean }) {
  const { toggled } = useStore().part(TableState);
  const toggle = () => {
    const paths = new Set(toggled.value);
    if (!paths.delete(folder.path)) paths.add(folder.path);
    toggled.value = paths;
  };
  return (
    <tr class="gw-variable gw-folder" style={{ "--gw-depth": depth }} onClick={toggle}>
      <td>
        <button type="button" aria-expanded={open} aria-label={folder.path}>
          <Name text={label.slice(0, -1)} />
        </button>
      </td>
      <td colSpan={COLUMNS.length - 2}>{counted(folder.count, "tensor")}</td>
      <td title={whole(folder.size)}>{compact(folder.size)}</td>
    </tr>
  );
}

function Row({ row, owner, label = row.name, depth, values }: Line & { values: Values }) {
  const { opened } = useStore().part(TableState);
  const key = row.source + row.name;
  const moved = row.source === "key" ? undefined : values.changes.get(row.name);
  const live = moved === undefined ? undefined : { moved, revision: values.revision };
  const open = opened.value === key;
  const name = owner && row.name.startsWith(`${owner.name}/`) ? row.name.slice(owner.name.length + 1) : label;
  return (
    <>
      <tr
        class="gw-variable"
        style={{ "--gw-depth": depth === undefined ? 0 : depth + 1 }}
        data-slot={!!owner}
        data-open={open}
        onClick={() => (opened.value = open ? null : key)}
      >
        <td>
          <button
            type="button"
            aria-expanded={open}
            aria-label={row.name}
            class={row.problem && "gw-fault"}
            title={row.problem}
          >
            {row.problem && "⚠ "}
            <Name text={name} />
          </button>
          {row.parts && <span class="gw-pill gw-fine">{counted(row.parts.length, "part")}</span>}
          {live && (
            <span class="gw-pill gw-fine gw-moved" title="The most that an element has moved from the checkpoint">
              {moved ? `Δ ${moved}` : "set"}
            </span>
          )}
        </td>
        <td>{compactShape(row)}</td>
        <td>{row.dtype}</td>
        <td>{row.trainable && "✓"}</td>
        <td title={whole(row.size ?? 0)}>{row.size === null ? "?" : compact(row.size)}</td>
      </tr>
      {open && (
        <tr>
          <td colSpan={COLUMNS.length} class="gw-drawer">
            <VariableDetails row={row} hasValues={values.stored} live={live} />
          </td>
        </tr>
      )}
    </>
  );
}
