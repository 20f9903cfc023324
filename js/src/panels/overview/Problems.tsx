import { useState } from "preact/hooks";
import type { ProblemGroup, ProblemGroups, ProblemRow } from "../../protocol";
import { type Asked, useReply } from "../../store/hooks";
import { useFirst } from "../parts/More";
import { NodeLink } from "../parts/NodeLink";
import { whole } from "../parts/numbers";
import { Section, useFold } from "../parts/Section";
import { Answer, Callout } from "../parts/Status";

const FIRST_PROBLEMS = 3;

export function Problems({ closed }: { closed: boolean }) {
  const [open] = useFold("Problems", !closed);
  const [checksWeights, setChecksWeights] = useState(false);
  const inGraph = useReply("problems", open ? {} : null, { quiet: true });
  const inWeights = useReply("weight_problems", checksWeights ? {} : null, { quiet: true });
  const count = [inGraph, inWeights]
    .flatMap(({ reply }) => reply?.groups ?? [])
    .reduce((sum, each) => sum + each.count, 0);
  return (
    <Section title="Problems" note={count > 0 && whole(count)} closed={closed}>
      <Groups asked={inGraph} otherwise="None in the graph." />
      <Groups
        asked={inWeights}
        otherwise={inWeights.reply?.verdict ?? "No NaN, infinity or corrupt data in the stored values."}
      />
      {!checksWeights && (
        <div>
          <button
            type="button"
            class="gw-button"
            title="Reads every weight, to look for NaN, infinities and corrupt data"
            onClick={() => setChecksWeights(true)}
          >
            Check the weights
          </button>
        </div>
      )}
    </Section>
  );
}

function Groups({ asked, otherwise }: { asked: Asked<ProblemGroups>; otherwise: string }) {
  return (
    <Answer to={asked}>
      {({ groups }) =>
        groups.length ? (
          groups.map((group) => <Group key={group.kind} {...group} />)
        ) : (
          <p class="gw-muted">{otherwise}</p>
        )
      }
    </Answer>
  );
}

/** Links the node where the message names it, or else before the message. */
function Message({ node, message }: ProblemRow) {
  if (node === null) return <>{message}</>;
  const at = message.indexOf(`"${node}"`);
  return (
    <>
      {at > 0 && message.slice(0, at)}
      <NodeLink path={node} />
      {at < 0 ? `: ${message}` : message.slice(at + node.length + 2)}
    </>
  );
}

function Group({ kind, rows, count }: ProblemGroup) {
  const [shown, more] = useFirst(rows, FIRST_PROBLEMS);
  return (
    <Callout tone="warning">
      <b>{kind}</b> {count > 1 && `(${whole(count)})`}
      <ul class="gw-problems">
        {shown.map(({ node, message }) => (
          <li key={node + message}>
            <Message node={node} message={message} />
          </li>
        ))}
      </ul>
      {shown.length < rows.length ? more : count > rows.length && `and ${whole(count - rows.length)} others`}
    </Callout>
  );
}
