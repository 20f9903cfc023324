import { useState } from "preact/hooks";
import type { Preview, ValueTable } from "../../protocol";
import { messageOf } from "../../source/source";
import { GalleryView } from "./Gallery";
import { Callout } from "./Status";
import { Histogram, Picture } from "./ValuePlots";

export type Slice = Preview["slice"];

interface Props {
  preview: Preview;
  /** The tensor as what it is, which then comes first. */
  shown?: Parameters<typeof GalleryView>[0];
  /** Fetches another slice of the same tensor. Without it, only this one is shown. */
  onSlice?: (slice: Slice) => Promise<Preview>;
}

export function ValueView({ preview, shown, onSlice }: Props) {
  const [asked, setAsked] = useState<{ of: Preview; slice: Slice; reply?: Preview; error?: string }>();
  const own = asked?.of === preview ? asked : undefined;
  const { dtype, shape, slice, table, statistics, picture, meanings } = own?.reply ?? preview;
  const isEmpty = shape.includes(0);
  const hidesSome = shape.length > 2 || [...preview.table.rows, ...preview.table.columns].includes(null);

  const choose = (wanted: Slice) => {
    setAsked({ of: preview, slice: wanted, reply: own?.reply });
    const settle = (outcome: object) => setAsked((last) => (last?.slice === wanted ? { ...last, ...outcome } : last));
    onSlice?.(wanted).then(
      (reply) => settle({ reply, slice: reply.slice }),
      (error) => settle({ error: messageOf(error) }),
    );
  };

  const figures = (
    <>
      {statistics?.histogram && <Histogram histogram={statistics.histogram} />}
      {statistics && (
        <dl class="gw-figures">
          {statistics.figures.map(([name, text]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd class="gw-code">{text}</dd>
            </div>
          ))}
        </dl>
      )}
      {statistics?.note && <small class="gw-muted">{statistics.note}</small>}
    </>
  );
  return (
    <div class="gw-value">
      {shown && <GalleryView {...shown} />}
      {shown && figures}
      <div class="gw-value-head">
        <span class="gw-code gw-muted">
          {dtype} {shape.length ? `[${shape.join(", ")}]` : "scalar"}
        </span>
        {hidesSome && !isEmpty && <Slicer shape={shape} slice={own?.slice ?? slice} onChange={onSlice && choose} />}
      </div>
      {own?.error && <Callout tone="error">{own.error}</Callout>}
      {isEmpty ? <span class="gw-muted">No elements.</span> : <Cells table={table} under={meanings?.cells} />}
      {meanings && <small class="gw-meaning">{meanings.note}</small>}
      {picture && (!shown || shown.gallery.plot) && <Picture picture={picture} />}
      {!shown && figures}
    </div>
  );
}

/** One field per axis. An empty one is shown whole, like ":" in NumPy. */
function Slicer({ shape, slice, onChange }: { shape: number[]; slice: Slice; onChange?: (slice: Slice) => void }) {
  const change = (axis: number, text: string) => {
    const wanted = slice.with(axis, text === "" ? null : Math.trunc(Number(text)));
    const others = wanted.flatMap((at, other) => (at === null && other !== axis ? [other] : []));
    onChange?.(text === "" && others.length > 1 ? wanted.with(others[0] ?? 0, 0) : wanted);
  };
  return (
    <span class="gw-slicer gw-code" title="An index for each axis. Leave one empty to see all of that axis.">
      [
      {shape.map((size, axis) => (
        <input
          key={axis}
          type="number"
          aria-label={`Index on axis ${axis}`}
          placeholder=":"
          min={0}
          max={size - 1}
          style={{ width: `${String(size).length + 3.5}ch` }}
          disabled={!onChange}
          value={slice[axis] ?? ""}
          onInput={(event) => change(axis, event.currentTarget.value)}
        />
      ))}
      ]
    </span>
  );
}

function Cells({ table: { rows, columns, cells }, under }: { table: ValueTable; under?: string[][] }) {
  const cell = (row: number, column: number) => (
    <>
      {cells[row]?.[column]}
      {under && cells[row]?.[column] !== "…" && <span class="gw-meaning"> {under[row]?.[column]}</span>}
    </>
  );
  if (rows.length === 1 && columns.length === 1) return <div class="gw-scalar">{cell(0, 0)}</div>;
  if (rows.length === 1) {
    return (
      <ol class="gw-vector gw-code">
        {columns.map((column, at) => (
          <li key={column} data-index={column}>
            {cell(0, at)}{" "}
          </li>
        ))}
      </ol>
    );
  }
  return (
    <div class="gw-cells gw-code">
      <table>
        <thead>
          <tr>
            {[null, ...columns].map((column, at) => (
              <th key={at} data-index={column} aria-label={column?.toString()} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={row}>
              <th data-index={row} aria-label={row?.toString()} />
              {cells[at]?.map((_, column) => (
                <td key={column}>{cell(at, column)} </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
