import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { RunStatus, RunStep, StepTensor } from "../../protocol";
import { useReply, useStore } from "../../store/hooks";
import { Name } from "../parts/NodeLink";
import { counted } from "../parts/numbers";
import { Callout } from "../parts/Status";
import { Runs } from "./runs";

const STEPS_PER_PAGE = 100;
const PLAY_MS = 700;

interface Props {
  status: RunStatus;
  /** What shows unless a step does. */
  children: ComponentChildren;
}

/** Goes through the last run one op at a time. All that changes is below its buttons, so that they stay put. */
export function Stepper({ status: { run, steps_kept, step_count }, children }: Props) {
  const store = useStore();
  const runs = store.part(Runs);
  const [playing, setPlaying] = useState(false);
  const position = runs.step.value;
  const { reply, error, loading } = useReply(
    "run_steps",
    position === null ? null : { run, page: Math.floor(position / STEPS_PER_PAGE) },
  );
  const current = position === null || loading ? undefined : reply?.steps[position % STEPS_PER_PAGE];
  const isLast = position === steps_kept - 1;
  // If the panel's content shrank, it would scroll back and move the buttons.
  const [below, height] = [useRef<HTMLDivElement>(null), useRef(0)];

  function go(to: number | null, plays = false) {
    height.current = to === null ? 0 : (below.current?.offsetHeight ?? 0);
    runs.stepTo(to === null ? null : Math.max(0, Math.min(steps_kept - 1, to)));
    setPlaying(plays);
  }

  useEffect(() => {
    if (!current) return;
    const round = current.frame ? `iteration ${current.iteration}` : undefined;
    store.overlays.pin("step", [
      { path: current.path, tone: current.dead ? "dead" : "active", ...(round && { badge: round }) },
    ]);
    store.picture.showNode(current.path);
    return () => store.overlays.pin("step", []);
  }, [current]);

  useEffect(() => {
    if (!playing || !current) return;
    if (isLast) return setPlaying(false);
    const timer = setTimeout(() => go((position ?? -1) + 1, true), current.dead ? PLAY_MS / 3 : PLAY_MS);
    return () => clearTimeout(timer);
  }, [playing, current]);

  const play = () => go(position === null || (isLast && !playing) ? 0 : position, !playing);
  if (steps_kept === 0) return <>{children}</>;
  return (
    <>
      <div class="gw-actions gw-stepper">
        <span class="gw-grow gw-muted">{counted(step_count, "step")}</span>
        <button type="button" class="gw-button" disabled={!position} onClick={() => go((position ?? 0) - 1)}>
          Back
        </button>
        <button type="button" class="gw-button" onClick={play}>
          {playing && position !== null ? "Pause" : "Play"}
        </button>
        <button type="button" class="gw-button" disabled={isLast} onClick={() => go((position ?? -1) + 1)}>
          Forward
        </button>
      </div>
      <div class="gw-value gw-below-steps" ref={below} style={`min-height:${height.current}px`}>
        {position === null ? (
          children
        ) : (
          <div class="gw-actions">
            <input
              type="range"
              class="gw-grow"
              aria-label="Step"
              min={0}
              max={steps_kept - 1}
              value={position}
              onInput={(event) => go(event.currentTarget.valueAsNumber)}
            />
            <span class="gw-muted">
              {position + 1} of {steps_kept.toLocaleString("en")}
            </span>
            <button type="button" class="gw-link" onClick={() => go(null)}>
              Stop stepping
            </button>
          </div>
        )}
        {error && <Callout tone="error">{error}</Callout>}
        {current && <StepView step={current} />}
        {position !== null && steps_kept < step_count && (
          <small class="gw-muted">Only the first {steps_kept.toLocaleString("en")} steps are kept.</small>
        )}
      </div>
    </>
  );
}

function StepView({ step }: { step: RunStep }) {
  const row = (side: string) => (tensor: StepTensor, i: number) => <Row key={side + i} side={side} {...tensor} />;
  return (
    <div class="gw-step" role="status" aria-label="Current step">
      <p>
        <b>
          <Name text={step.path} />
        </b>{" "}
        <span class="gw-muted">
          {step.op}
          {step.frame && `, iteration ${step.iteration}`}
        </span>
      </p>
      {step.dead && <p class="gw-muted">Skipped: it is on a branch that was not taken.</p>}
      {!step.dead && step.inputs.map(row("in"))}
      {!step.dead && step.outputs.map(row("out"))}
      {step.assignments.flatMap(({ name, before, after }) => [
        <Row key={`before ${name}`} side="before" name={name} text={before} />,
        <Row key={`after ${name}`} side="after" name={name} text={after} />,
      ])}
    </div>
  );
}

function Row({ side, name, text }: StepTensor & { side: string }) {
  return (
    <div class="gw-step-row">
      <span class="gw-muted">{side}</span>
      <div>
        <small class="gw-muted">
          <Name text={name} />
        </small>
        <pre class="gw-code">{text}</pre>
      </div>
    </div>
  );
}
