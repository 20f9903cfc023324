import { useState } from "preact/hooks";
import type { FileSummary, MetaFields } from "../../protocol";
import { useReply } from "../../store/hooks";
import { Field } from "../parts/Field";
import { useFirst } from "../parts/More";
import { ScopeLink } from "../parts/NodeLink";
import { counted, whole } from "../parts/numbers";
import { OpCounts } from "../parts/OpCounts";
import { Section } from "../parts/Section";
import { Answer } from "../parts/Status";
import { Tree } from "../parts/Tree";

const QUIET = { quiet: true };
const FIRST_FUNCTIONS = 20;

/** The fields of the MetaGraph, under their own names. */
export function FileSections({ file }: { file: FileSummary }) {
  return (
    <>
      {file.is_tflite && (
        <Section title="Metadata">
          <Fields name="tflite_metadata" />
        </Section>
      )}
      {file.signature_count > 0 && (
        <MetaSection name="signature_def" note={counted(file.signature_count, "signature")} />
      )}
      {file.is_meta_graph && <MetaSection name="meta_info_def" note="version and tags" open />}
      {file.is_meta_graph && (
        <Section title="stripped_op_list" field="MetaInfoDef.stripped_op_list" note="ops in use" closed>
          <Ops />
        </Section>
      )}
      {!file.is_tflite && (
        <Section title="graph_def" field="MetaGraphDef.graph_def" note="versions" closed={file.is_meta_graph}>
          <Fields name="versions" />
        </Section>
      )}
      {!file.is_meta_graph && (
        <Section title="Ops" closed>
          <Ops />
        </Section>
      )}
      {file.has_saver && <MetaSection name="saver_def" note="checkpoints" open />}
      {file.asset_count > 0 && <MetaSection name="asset_file_def" note={counted(file.asset_count, "file")} />}
      {file.object_count > 0 && (
        <Section
          title="object_graph_def"
          field="MetaGraphDef.object_graph_def"
          note={counted(file.object_count, "object")}
          closed
        >
          <p class="gw-muted">
            It is used here to find which variables are trainable, and their keys in the checkpoint.
          </p>
        </Section>
      )}
      {file.function_count > 0 && (
        <Section title="Functions" note={whole(file.function_count)} closed>
          <Functions />
        </Section>
      )}
    </>
  );
}

function MetaSection({ name, note, open }: { name: keyof MetaFields; note: string; open?: boolean }) {
  return (
    <Section title={name} field={`MetaGraphDef.${name}`} note={note} closed={!open}>
      <Fields name={name} />
    </Section>
  );
}

function Fields({ name }: { name: keyof MetaFields }) {
  const [more, setMore] = useState(0);
  return (
    <Answer to={useReply("meta_fields", { more }, QUIET)}>
      {(fields) => <Tree branches={fields[name]} onMore={() => setMore(more + 1)} />}
    </Answer>
  );
}

function Ops() {
  return (
    <Answer to={useReply("op_counts", {}, QUIET)}>
      {({ ops, has_list }) => (
        <>
          {!has_list && (
            <p class="gw-muted">
              The file has no <Field of="MetaInfoDef.stripped_op_list" />, so signatures come from the bundled
              catalogue.
            </p>
          )}
          <OpCounts ops={ops} markUnlisted={has_list} />
        </>
      )}
    </Answer>
  );
}

function Functions() {
  const asked = useReply("functions", {}, QUIET);
  const [functions, more] = useFirst(asked.reply?.functions ?? [], FIRST_FUNCTIONS);
  return (
    <Answer to={asked}>
      {() => (
        <>
          <table class="gw-table">
            <thead>
              <tr>
                <th>name</th>
                <th>in → out</th>
                <th>nodes</th>
              </tr>
            </thead>
            <tbody>
              {functions.map(({ name, scope, signature, node_count }) => (
                <tr key={name}>
                  <td>
                    {scope ? (
                      <ScopeLink path={scope} label={name} />
                    ) : (
                      <span title="Nothing in the graph calls it.">{name}</span>
                    )}
                  </td>
                  <td>{signature}</td>
                  <td>{whole(node_count)}</td>
                </tr>
              ))}
            </tbody>
          </table>
          {more}
        </>
      )}
    </Answer>
  );
}
