import { useLayoutEffect, useRef } from "preact/hooks";
import type { NonFinite, RunStatus } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { NodeLink } from "../parts/NodeLink";
import { whole } from "../parts/numbers";
import { Answer, Callout } from "../parts/Status";
import { Curve } from "./Curve";
import { RunValueView } from "./RunValueView";
import { duration, Runs } from "./runs";
import { Stepper } from "./Stepper";
import { TopClasses, WhyValue } from "./TopClasses";
import { Verdict } from "./Verdict";

/** Enough for the top five classes, or the first rows of a table. */
const WANTED_HEIGHT = 200;

/** The run in progress, or what the last one left. */
export function Outcome({ status, tensor }: { status: RunStatus; tensor: string }) {
  const runs = useStore().part(Runs);
  const { state, failure, rounds, rounds_done, kept_round } = status;
  const isRunning = state === "running";
  const root = useRef<HTMLDivElement>(null);
  const isPlotting = isRunning && status.plot !== null;
  useLayoutEffect(
    () => void (isPlotting && runs.toReveal.peek() === status.run && showOutcome(root.current)),
    [isPlotting],
  );
  const isEdited = Object.entries(status.feeds).some(([name, text]) => (runs.texts.value[name] ?? text) !== text);
  return (
    <div class="gw-outcome" data-run={state} ref={root}>
      {isRunning && (
        <div class="gw-actions">
          <progress class="gw-grow" aria-label="Progress" value={status.progress < 1 ? status.progress : undefined} />
          <button type="button" class="gw-button" onClick={() => runs.send("cancel_run")}>
            Cancel
          </button>
        </div>
      )}
      <Summary status={status} />
      {state === "cancelled" && <Callout tone="note">Cancelled. What it changed so far stays changed.</Callout>}
      {!isRunning && isEdited && <Callout tone="note">A feed has changed since this run.</Callout>}
      {failure && (
        <Callout tone="error">
          {failure.text} {failure.path && <NodeLink path={failure.path} label="Show the node" />}
        </Callout>
      )}
      <Verdict />
      <FirstNan status={status} />
      <Initialized status={status} />
      <Curve status={status} />
      {!isRunning && rounds > 1 && rounds_done > 0 && state !== "done" && kept_round > 0 && (
        <small class="gw-muted">The values and steps are those of round {whole(kept_round)}.</small>
      )}
      {!isRunning && (
        <Stepper key={status.run} status={status}>
          <KeptValue run={status.run} tensor={tensor} hasSteps={status.has_steps !== false} />
        </Stepper>
      )}
    </div>
  );
}

function Summary({ status }: { status: RunStatus }) {
  const { state, fetch, rounds, rounds_done, seconds, steps_kept, kernels } = status;
  const { color_by } = useStore().traits;
  const ways = (["time", "range", "dead"] as const).filter((by) => by !== "time" || !kernels);
  return (
    <small class="gw-muted">
      {state === "running" ? "Running" : "Last run"}: {fetch},{" "}
      {rounds > 1 && `${whole(rounds_done)} of ${whole(rounds)} rounds, `}
      {duration(seconds)}
      {kernels && `, on ${kernels}`}.{" "}
      {state !== "running" && steps_kept > 0 && (
        <span class="gw-colour-by">
          Colour by
          {ways.map((by) => (
            <button
              key={by}
              type="button"
              class="gw-link"
              aria-label={`Colour by ${color_by.value === by ? "family" : by}`}
              onClick={() => (color_by.value = color_by.value === by ? "family" : by)}
            >
              {color_by.value === by ? "family" : by === "dead" ? "dead units" : by}
            </button>
          ))}
        </span>
      )}
    </small>
  );
}

function FirstNan({ status: { first_nan, earlier_infinity, rounds, has_steps } }: { status: RunStatus }) {
  if (!first_nan) return null;
  const where = ({ path, round }: NonFinite) => (
    <>
      <NodeLink path={path ?? ""} stay />
      {rounds > 1 && round && `, in round ${whole(round)}`}.
    </>
  );
  return (
    <Callout tone="warning">
      The first {has_steps === false ? "result" : "node"} to give {first_nan.text} was {where(first_nan)}
      {earlier_infinity && <> Before that, an infinity came from {where(earlier_infinity)}</>}
    </Callout>
  );
}

function Initialized({ status: { initialized, initialized_count } }: { status: RunStatus }) {
  const more = initialized_count - initialized.length;
  if (initialized_count === 0) return null;
  return (
    <Callout tone="warning">
      No checkpoint gives these variables, so their initializers set them: {initialized.join(", ")}
      {more > 0 && ` and ${whole(more)} more`}.
    </Callout>
  );
}

function KeptValue({ run, tensor, hasSteps }: { run: number; tensor: string; hasSteps: boolean }) {
  const store = useStore();
  const asked = useReply("run_value", { run, tensor, slice: null });
  const mark = useRef<HTMLDivElement>(null);
  const { toReveal } = store.part(Runs);
  useLayoutEffect(() => {
    if (asked.loading || toReveal.peek() !== run) return;
    toReveal.value = null;
    showOutcome(mark.current);
  }, [asked.loading]);
  if (asked.loading) return null; // the reply so far is another tensor's
  return (
    <div class="gw-value" ref={mark}>
      <Answer to={asked}>
        {({ preview, note, classes }) => (
          <>
            {classes && <TopClasses key={tensor} classes={classes} run={run} tensor={tensor} />}
            {note && <p class="gw-muted">{note}</p>}
            {!note && !preview && !hasSteps && <p class="gw-muted">This engine keeps only the feeds and the result.</p>}
            {preview && (
              <output aria-label="Value">
                <RunValueView run={run} tensor={tensor} preview={preview} />
              </output>
            )}
            {preview && !classes && hasSteps && <WhyValue key={tensor} run={run} tensor={tensor} preview={preview} />}
          </>
        )}
      </Answer>
    </div>
  );
}

/** Scrolls the panel, and never the notebook, until the outcome is in sight or the Run button is at the top. */
function showOutcome(inside: Element | null): void {
  const panel = inside?.closest(".gw-tabpanel");
  const [outcome, start] = [panel?.querySelector(".gw-outcome"), panel?.querySelector(".gw-start")];
  if (!panel || !outcome) return;
  const [seen, wanted] = [panel.getBoundingClientRect(), outcome.getBoundingClientRect()];
  const below = Math.min(wanted.bottom, wanted.top + WANTED_HEIGHT) - seen.bottom;
  const isCramped = seen.height < WANTED_HEIGHT + 80;
  const above = (isCramped || !start ? wanted.top : start.getBoundingClientRect().top - 8) - seen.top;
  if (below > 0) panel.scrollBy({ top: Math.min(below, above), behavior: "smooth" });
}
