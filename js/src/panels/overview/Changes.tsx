import type { ChangedValue, ChangeGroup, ChangeRow, NodeChange, WeightMove } from "../../protocol";
import { useReply } from "../../store/hooks";
import { useFirst } from "../parts/More";
import { Name, NodeLink } from "../parts/NodeLink";
import { whole } from "../parts/numbers";
import { Section } from "../parts/Section";
import { Answer, Callout } from "../parts/Status";

const FIRST_ROWS = 6;

/** Heads the Overview of a diff. */
export function Changes() {
  return (
    <Answer to={useReply("changes", {}, { quiet: true })}>
      {({ before, after, differs, summary, groups }) => (
        <>
          <header class="gw-intro">
            <h3>What changed</h3>
            <dl class="gw-pairs gw-sides">
              <dt>before</dt>
              <dd>
                <Name text={before} />
              </dd>
              <dt>after</dt>
              <dd>
                <Name text={after} />
              </dd>
            </dl>
            {differs ? <p class="gw-muted">{summary}.</p> : <Callout tone="note">There are {summary}.</Callout>}
          </header>
          {groups.map((group) => (
            <Group key={group.title} {...group} />
          ))}
        </>
      )}
    </Answer>
  );
}

function Group({ title, tone, rows, count, closed }: ChangeGroup) {
  const [shown, more] = useFirst(rows, FIRST_ROWS);
  const longest = Math.max(...rows.map((row) => row.move?.relative ?? 0));
  return (
    <Section title={title} note={whole(count)} closed={closed}>
      <ul class="gw-changes" style={`--gw-own:var(--gw-${tone})`}>
        {shown.map((row, index) => (
          <Row key={index} row={row} longest={longest} />
        ))}
      </ul>
      {shown.length < rows.length ? more : count > rows.length && `and ${whole(count - rows.length)} others`}
    </Section>
  );
}

function Row({ row: { name, path, note, values, move }, longest }: { row: ChangeRow; longest: number }) {
  return (
    <li>
      <div class="gw-wrap">
        {path === null ? <Name text={name} /> : <NodeLink path={path} label={name} />}
        <span class="gw-muted gw-fine">{note}</span>
      </div>
      <Values values={values} />
      {move && <Move move={move} longest={longest} />}
    </li>
  );
}

function Values({ values }: { values: ChangedValue[] }) {
  return (
    <>
      {values.map(({ what, before, after }) => (
        <div key={what} class="gw-change">
          {what}: <del class="gw-code">{before}</del> → <ins class="gw-code">{after}</ins>
        </div>
      ))}
    </>
  );
}

/** The bar compares it with the weight that moved furthest. */
function Move({ move: { text, relative }, longest }: { move: WeightMove; longest?: number }) {
  return (
    <>
      {!!longest && relative !== null && <div class="gw-move" style={`width:${(100 * relative) / longest}%`} />}
      <div class="gw-change">{text}</div>
    </>
  );
}

/** Heads the Node tab of a node that differs. */
export function NodeChanges({ change: { tone, text, values, move } }: { change: NodeChange }) {
  return (
    <div class="gw-callout" style={`--gw-own:var(--gw-${tone})`} data-change={tone}>
      <Name text={text} />
      <Values values={values} />
      {move && <Move move={move} />}
    </div>
  );
}
