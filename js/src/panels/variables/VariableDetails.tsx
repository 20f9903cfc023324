import { useState } from "preact/hooks";
import type { PartRow, VariableRow } from "../../protocol";
import { Field } from "../parts/Field";
import { NodeLink } from "../parts/NodeLink";
import { Callout } from "../parts/Status";
import { StoredValue } from "../parts/StoredValue";

const MOST_PARTS_LABELLED = 12;

interface Props {
  row: VariableRow;
  hasValues: boolean;
  /** Set if the session's value is not the checkpoint's. */
  live?: { moved: string; revision: string };
}

export function VariableDetails({ row, hasValues, live }: Props) {
  const [wantsStored, setWantsStored] = useState(false);
  const [part, setPart] = useState<PartRow | null>(null);
  const node = part?.node ?? (row.source === "node" ? row.name : null);
  const { problem } = part ?? row;
  const isStored = hasValues && !problem;
  const isLive = !!live && !(wantsStored && isStored);
  const pairs = [
    node && ["node", <NodeLink key="node" path={node} />],
    row.slot_of && ["slot of", row.slot_of],
    row.key && ["stored as", row.key],
  ];
  const slice = row.parts && {
    full_name: row.name,
    full_shape: row.shape,
    ...(part && { var_offset: `[${part.offset.join(", ")}]`, var_shape: `[${part.shape.join(", ")}]` }),
  };
  return (
    <div class="gw-value">
      {row.parts && <Parts parts={row.parts} shape={row.full_shape ?? []} chosen={part} onChoose={setPart} />}
      <dl class="gw-pairs">
        {Object.entries(slice ?? {}).map(([name, text]) => (
          <>
            <dt>
              <Field of={`SaveSliceInfoDef.${name}`} />
            </dt>
            <dd>{text}</dd>
          </>
        ))}
        {pairs.map(
          (pair) =>
            pair && (
              <>
                <dt>{pair[0]}</dt>
                <dd>{pair[1]}</dd>
              </>
            ),
        )}
      </dl>
      {problem && <Callout tone="warning">{problem}</Callout>}
      {live && (
        <div class="gw-actions">
          <button type="button" class="gw-button" aria-pressed={isLive} onClick={() => setWantsStored(false)}>
            Now
          </button>
          {isStored && (
            <button type="button" class="gw-button" aria-pressed={!isLive} onClick={() => setWantsStored(true)}>
              Checkpoint
            </button>
          )}
          <span class="gw-muted">{live.moved ? `moved by up to ${live.moved}` : "set by a run"}</span>
        </div>
      )}
      {(isLive || isStored) && (
        <StoredValue
          source={part ? "node" : row.source}
          name={part?.node ?? row.name}
          live={isLive ? live?.revision : undefined}
        />
      )}
    </div>
  );
}

interface PartsProps {
  parts: PartRow[];
  shape: number[];
  chosen: PartRow | null;
  onChoose: (part: PartRow | null) => void;
}

/** The whole variable as a box, cut along the one or two axes on which its parts differ. */
function Parts({ parts, shape, chosen, onChoose }: PartsProps) {
  const cut = shape.flatMap((size, axis) => (parts.some((part) => part.shape[axis] !== size) ? [axis] : []));
  const [down, across] = cut.length > 1 ? cut : cut[0] === 0 && parts.length <= 4 ? [0] : [undefined, cut[0]];
  const extent = (part: PartRow, axis = -1) => {
    const share = (size: number) => `${(size / (shape[axis] || 1)) * 100}%`;
    return [share(part.offset[axis] ?? 0), share(part.shape[axis] ?? 1)];
  };
  const range = (part: PartRow) =>
    `[${part.offset.map((start, axis) => (cut.includes(axis) ? `${start}:${start + (part.shape[axis] ?? 0)}` : ":")).join(", ")}]`;
  const drawable = cut.length <= 2;
  return (
    <>
      <div class={drawable ? "gw-parts gw-parts-drawn" : "gw-parts"}>
        {parts.map((part, index) => {
          const [[top, height], [left, width]] = [extent(part, down), extent(part, across)];
          return (
            <button
              key={part.node}
              type="button"
              class={part.problem ? "gw-code gw-fault" : "gw-code"}
              style={drawable ? { top, height, left, width } : {}}
              title={`${part.node} ${range(part)}`}
              aria-label={part.node}
              aria-pressed={part === chosen}
              onClick={() => onChoose(part === chosen ? null : part)}
            >
              {parts.length <= 4 || !drawable ? range(part) : parts.length <= MOST_PARTS_LABELLED && index}
            </button>
          );
        })}
      </div>
      <small class="gw-muted">
        {chosen
          ? "Showing one part. Click it again for the whole."
          : "Showing the whole. Click a part to see it alone."}
      </small>
    </>
  );
}
