import type { LayerRow } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { useFirst } from "../parts/More";
import { Link, Name } from "../parts/NodeLink";
import { compact, whole } from "../parts/numbers";
import { Answer } from "../parts/Status";

const FIRST_ROWS = 12;

export function Layers() {
  const asked = useReply("layers", {}, { quiet: true });
  const isAbsent = useStore().source.kernel.value === "absent";
  if (asked.error && isAbsent) return <p class="gw-muted">They were not saved with this view, and need a kernel.</p>;
  return (
    <Answer to={asked}>
      {({ rows, count, parameters, multiply_adds, notes }) =>
        count === 0 ? (
          <p class="gw-muted">None found: no weights meet the data on its way to the outputs.</p>
        ) : (
          <>
            <table class="gw-table gw-layers">
              <thead>
                <tr>
                  <th>layer</th>
                  <th>params</th>
                  <th>mult-adds</th>
                </tr>
              </thead>
              <Rows rows={rows} count={count} />
              <tfoot>
                <tr>
                  <td>Total of {whole(count)}</td>
                  <Amount amount={parameters} />
                  <Amount amount={multiply_adds} />
                </tr>
              </tfoot>
            </table>
            {notes.length > 0 && <p class="gw-muted gw-fine">{notes.join(" ")}</p>}
          </>
        )
      }
    </Answer>
  );
}

function Rows({ rows, count }: { rows: LayerRow[]; count: number }) {
  const store = useStore();
  const [shown, more] = useFirst(rows, FIRST_ROWS);
  return (
    <tbody>
      {shown.map((row) => (
        <tr key={row.name}>
          <td>
            <Link
              title={row.output}
              onClick={() => (row.scope ? store.revealScope(row.scope) : store.reveal(row.output))}
            >
              <Name text={row.name} />
            </Link>
            <div class="gw-muted gw-fine">
              {row.kind} <span class="gw-code">{row.shape}</span>
            </div>
          </td>
          <Amount amount={row.parameters} />
          <Amount amount={row.multiply_adds} />
        </tr>
      ))}
      {count > shown.length && (
        <tr>
          <td colSpan={3}>{shown.length < rows.length ? more : `and ${whole(count - rows.length)} more`}</td>
        </tr>
      )}
    </tbody>
  );
}

function Amount({ amount }: { amount: number | null }) {
  return amount === null ? <td>?</td> : <td title={whole(amount)}>{amount > 0 && compact(amount)}</td>;
}

/** Shows nothing until there is something to say, so a snapshot without the reply reads as before. */
export function Preprocessing() {
  const { reply } = useReply("preprocessing", {}, { quiet: true });
  if (!reply?.lines.length) return null;
  return (
    <div class="gw-endpoints gw-preprocessing">
      <h4>Before the first layer</h4>
      {reply.lines.map((line) => (
        <p key={line}>{line}</p>
      ))}
    </div>
  );
}
