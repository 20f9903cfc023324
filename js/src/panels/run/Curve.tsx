import type { RunStatus } from "../../protocol";
import { NodeLink } from "../parts/NodeLink";

const [WIDTH, HEIGHT] = [300, 80];

const spell = (value: number | null | undefined) =>
  value == null ? "not finite" : String(Number(value.toPrecision(5)));

/** A scalar over the rounds of a run. */
export function Curve({ status: { plot, curve } }: { status: RunStatus }) {
  if (!plot) return null;
  const values = curve.flatMap(([, value]) => value ?? []);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const last = curve.at(-1)?.[0] ?? 1;
  const line = curve.map(([round, value], i) => {
    if (value === null) return "";
    const [x, y] = [
      ((round - 1) / Math.max(1, last - 1)) * WIDTH,
      high > low ? ((high - value) / (high - low)) * HEIGHT : HEIGHT / 2,
    ];
    return `${curve[i - 1]?.[1] == null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return (
    <figure class="gw-curve">
      <figcaption>
        <NodeLink path={plot} stay />
        <span class="gw-code">
          {spell(curve[0]?.[1])} → <b>{spell(curve.at(-1)?.[1])}</b>
        </span>
      </figcaption>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" role="img" aria-label={`${plot} by round`}>
        <path d={line.join("")} />
      </svg>
    </figure>
  );
}
