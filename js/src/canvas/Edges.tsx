import { useMemo } from "preact/hooks";
import { at, BORDER, obtain } from "../layout/cells";
import { inkOf } from "../layout/ink";
import type { PlacedEdge, PlacedScope } from "../layout/scene";
import type { Mark, Marks } from "../protocol";
import { fitLabels } from "./edge-labels";
import type { Stage } from "./stage";

interface Props {
  placed: PlacedScope;
  marks: Marks;
  itemMarks: Mark[];
  stage: Stage;
}

export function Edges({ placed, marks, itemMarks, stage }: Props) {
  const selected = stage.selectedEdges.peek();
  const badges = itemMarks.map((mark) => mark.badge).join();
  const labels = useMemo(() => fitLabels(placed, marks, itemMarks, stage.measure), [placed, marks, badges]);
  const isFaded = (item: number) => item !== BORDER && ["dim", "dead"].includes(itemMarks[item]?.tone ?? "");
  const faded = ({ edge }: PlacedEdge) => isFaded(edge.source) || isFaded(edge.target);
  const styles = placed.edges.map((each) => {
    const state = selected.has(each) ? "gw-selected" : faded(each) ? "gw-faded" : "";
    return `gw-edge gw-edge-${each.edge.kind} ${each.edge.count > 1 ? "gw-edge-many" : ""} ${state}`;
  });
  const lines = useMemo(() => <Lines edges={placed.edges} styles={styles} />, [placed, styles.join()]);
  return (
    <g class="gw-edges">
      {lines}
      {labels.map(({ of: each, position, text, x, y }) => (
        <text
          key={position}
          class={`gw-edge-label ${faded(each) ? "gw-faded" : ""}`}
          x={x}
          y={y + 9}
          data-tensor={each.edge.tensor}
        >
          <title>
            {each.edge.count > 1 ? `${each.edge.tensor} and ${each.edge.count - 1} more` : each.edge.tensor}
          </title>
          {text}
        </text>
      ))}
      {placed.stubs.map((stub) => (
        <g key={`${stub.x} ${stub.y}`} class="gw-stub" transform={`translate(${stub.x} ${stub.y})`} data-hub={stub.hub}>
          <rect width={stub.width} height={stub.height} rx={stub.height / 2} />
          <text x={6} y={11}>
            {stub.label}
          </text>
        </g>
      ))}
    </g>
  );
}

/** Edges that look alike share paths, as thousands of elements are slow to build and to paint. */
function Lines({ edges, styles }: { edges: PlacedEdge[]; styles: string[] }) {
  const alike = new Map<string, PlacedEdge[]>();
  for (const [i, edge] of edges.entries()) obtain(alike, at(styles, i), () => []).push(edge);
  const selectedLast = [...alike].sort(([a], [b]) => +a.endsWith("selected") - +b.endsWith("selected"));
  return (
    <>
      {selectedLast.map(([style, group]) => (
        <g key={style} class={style}>
          {[...inkOf(group)].map(([patch, ink]) => (
            <path key={patch} class="gw-line" d={ink} />
          ))}
          <path class="gw-head" d={[...new Set(group.map((each) => each.head))].join("")} />
        </g>
      ))}
    </>
  );
}
