import type { PlanQuery, RunPlan } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { Name } from "../parts/NodeLink";
import { Callout, Loading } from "../parts/Status";
import { AddFeed, FeedInput } from "./FeedInput";
import { Outcome } from "./Outcome";
import { MOST_ROUNDS, Runs } from "./runs";

export function RunTab() {
  const store = useStore();
  const runs = store.part(Runs);
  const [node, status] = [store.traits.selected.value, runs.status.value];
  const query = node ? runs.planQuery(node) : null;
  const asked = useReply("run_plan", query, { fresh: true, revision: runs.revision.value });
  const plan = asked.reply;
  const isCurrent = plan && node && (plan.fetch === node || plan.fetch === `${node}:0`);
  const tensor = !node ? status?.fetch : isCurrent ? plan.fetch : /:\d+$/.test(node) ? node : `${node}:0`;
  return (
    <div class="gw-run">
      <SignatureChoice isUsed={!!isCurrent && plan.output_keys.length > 0} />
      {!node && <Invitation />}
      {asked.error && <Callout tone={store.source.kernel.value === "absent" ? "note" : "error"}>{asked.error}</Callout>}
      {query &&
        !asked.error &&
        (plan && (isCurrent || !asked.loading) ? <Form plan={plan} query={query} /> : <Loading />)}
      {runs.error.value && <Callout tone="error">{runs.error.value}</Callout>}
      {status && tensor && <Outcome status={status} tensor={tensor} />}
    </div>
  );
}

function SignatureChoice({ isUsed }: { isUsed: boolean }) {
  const store = useStore();
  const { signature } = store.part(Runs);
  const choices = useReply("signatures", {}, { quiet: true }).reply?.signatures ?? [];
  if (choices.length === 0) return null;

  function choose(key: string) {
    signature.value = key;
    store.reveal(choices.find((choice) => choice.key === key)?.first_output ?? "");
  }

  return (
    <label class="gw-actions gw-signature">
      Signature
      <select
        class="gw-field gw-grow"
        value={isUsed ? (signature.value ?? "") : ""}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        <option value="" hidden>
          choose one to run by its keys
        </option>
        {choices.map(({ key }) => (
          <option key={key}>{key}</option>
        ))}
      </select>
    </label>
  );
}

function Invitation() {
  const store = useStore();
  const output = useReply("landmarks", {}, { quiet: true }).reply?.pins.find(({ badge }) => badge === "output");
  return (
    <p class="gw-blank">
      Select a node to run the part of the graph that it needs.{" "}
      {output && (
        <button type="button" class="gw-link" onClick={() => store.reveal(output.path)}>
          Take the output, <Name text={output.path} />
        </button>
      )}
    </p>
  );
}

function Form({ plan, query }: { plan: RunPlan; query: PlanQuery }) {
  const store = useStore();
  const runs = store.part(Runs);
  const isRunning = runs.status.value?.state === "running";
  const plots = [
    ...new Set([
      ...plan.scalars,
      ...(plan.plot ? [plan.plot] : []),
      ...plan.outputs.filter((name) => name === plan.fetch),
    ]),
  ];
  const rounds = runs.rounds.value;
  const start = () => runs.start(query.node);
  return (
    <div class="gw-intro">
      <div class="gw-title">
        <h3 class="gw-grow">
          <Name text={plan.output_keys[plan.outputs.indexOf(plan.fetch)] ?? plan.fetch} />
        </h3>
        {plan.outputs.length > 1 && (
          <select
            class="gw-field"
            aria-label="Output"
            value={plan.fetch}
            onChange={(event) => store.select(event.currentTarget.value)}
          >
            {plan.outputs.map((output, port) => (
              <option key={output} value={output}>
                {plan.output_keys[port] ?? `:${port}`}
              </option>
            ))}
          </select>
        )}
        <span class="gw-muted">
          {plan.node_count.toLocaleString("en")} {plan.node_count === 1 ? "op" : "ops"}
        </span>
      </div>
      <ul class="gw-feeds">
        {plan.fields.map((field) => (
          <FeedInput key={field.name} field={field} query={query} onEnter={start} />
        ))}
      </ul>
      <AddFeed query={query} />
      {plan.obstacle && <Callout tone="warning">{plan.obstacle.text}</Callout>}
      <div class="gw-actions">
        <button
          type="button"
          class="gw-button gw-primary gw-start"
          aria-disabled={isRunning || rounds === null}
          onClick={(event) => event.detail < 2 && start()}
        >
          Run
        </button>
        <label class="gw-rounds">
          <input
            type="number"
            class="gw-field"
            aria-label="Times"
            min={1}
            aria-invalid={rounds === null}
            value={runs.roundsText.value}
            onInput={(event) => (runs.roundsText.value = event.currentTarget.value)}
            onKeyDown={(event) => event.key === "Enter" && start()}
          />{" "}
          {rounds === 1 ? "time" : "times"}
        </label>
        <button
          type="button"
          class="gw-button"
          title="Return every variable to the checkpoint"
          onClick={() => runs.send("reset_session")}
        >
          Reset
        </button>
      </div>
      {rounds === null && (
        <small class="gw-fault" role="alert">
          Give a whole number of times, from 1 to {MOST_ROUNDS.toLocaleString("en")}.
        </small>
      )}
      {query.repeats && plots.length > 0 && (
        <label class="gw-actions">
          Plot
          <select
            class="gw-field gw-grow"
            value={plan.plot ?? ""}
            onChange={(event) => (runs.plot.value = event.currentTarget.value)}
          >
            {plots.map((name) => (
              <option key={name}>{name}</option>
            ))}
            <option value="">nothing</option>
          </select>
        </label>
      )}
    </div>
  );
}
