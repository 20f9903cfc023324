import type { AttrRow, ChangedValue } from "../../protocol";
import { Field } from "../parts/Field";
import { More } from "../parts/More";
import { Name, NodeLink } from "../parts/NodeLink";

export function Attrs({ rows, changed, onMore }: { rows: AttrRow[]; changed: ChangedValue[]; onMore: () => void }) {
  const earlier = new Map(changed.filter((each) => each.is_attr).map(({ what, before }) => [what, before]));
  return (
    <dl class="gw-pairs gw-attrs">
      {rows.map((row) => (
        <>
          <dt>
            <b>
              <Name text={row.name ?? ""} breaks={/(?<=[^_]_)/} />
            </b>
          </dt>
          <dd data-attr={row.name}>
            <div class="gw-wrap">
              <span class={row.fault ? "gw-code gw-fault" : "gw-code"}>
                {row.value ?? "not set"} {row.cut && <More onClick={onMore} />}
              </span>
              <Declaration row={row} />
            </div>
            {earlier.has(row.name ?? "") && <mark class="gw-change">was {earlier.get(row.name ?? "")}</mark>}
            {row.nodes?.map((path) => (
              <div key={path}>
                <NodeLink path={path} />
              </div>
            ))}
            {row.allowed && <Allowed values={row.allowed} />}
            {row.fault && <div class="gw-fault">{row.fault}</div>}
          </dd>
        </>
      ))}
    </dl>
  );
}

function Declaration({ row }: { row: AttrRow }) {
  return (
    <span class="gw-muted gw-fine gw-end">
      <Field of="AttrDef.type">{row.type}</Field>
      {row.default !== undefined && (
        <>
          {" · "}
          <Field of="AttrDef.default_value">
            {row.omitted ? "default (not set)" : row.default === row.value ? "default" : `default ${row.default}`}
          </Field>
        </>
      )}
      {row.minimum && (
        <>
          {" · "}
          <Field of="AttrDef.minimum">minimum {row.minimum}</Field>
        </>
      )}
      {row.undeclared && " · not in the OpDef"}
    </span>
  );
}

function Allowed({ values }: { values: Array<[string, boolean]> }) {
  return (
    <div class="gw-wrap gw-muted gw-fine">
      <Field of="AttrDef.allowed_values">allowed: </Field>
      {values.map(([text, used]) => (used ? <mark key={text}>{text} </mark> : <span key={text}>{text} </span>))}
    </div>
  );
}
