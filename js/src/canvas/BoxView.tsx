import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { PlacedBox } from "../layout/scene";
import {
  elide,
  HEADER_HEIGHT,
  isPill,
  type Measure,
  type PlacedTag,
  TAG_HEIGHT,
  TITLE_GAP,
  TOGGLE_WIDTH,
} from "../layout/sizes";
import type { Mark } from "../protocol";
import { badgeOf, type PlacedBadge, WARNING } from "./badges";
import type { Paint } from "./colours";

interface Props {
  box: PlacedBox;
  mark: Mark;
  paint: Paint;
  /** The selected node's path, if it is drawn by this box or hidden inside it; "" if the box itself is selected. */
  selection: string | null;
  measure: Measure;
  children?: ComponentChildren;
}

/** Selecting or opening one box must not build all its siblings again, even if it moves them. */
export function BoxView(props: Props) {
  const { box, mark, paint, selection } = props;
  const tags = box.tags.map((tag) => `${tag.x} ${tag.y} ${tag.label}`).join();
  const content = useMemo(() => <BoxContent {...props} />, [box.item, box.inner, tags, mark.badge, selection]);
  return (
    <g
      class={`gw-box gw-kind-${box.item.kind}`}
      style={{ transform: `translate(${box.x}px,${box.y}px)`, ...paint }}
      data-key={box.key}
      data-tone={mark.tone}
      data-selected={selection === null ? undefined : ""}
    >
      {content}
    </g>
  );
}

function BoxContent({ box, mark, selection, measure, children }: Props) {
  const { item, width, height, inner } = box;
  const radius = isPill(item) ? height / 2 : item.kind === "variable" && !inner ? 3 : 7;
  const badge = badgeOf(box, mark, measure);
  // An open variable's own node is drawn inside it.
  const node = inner && item.kind === "variable" ? null : item.node;
  return (
    <>
      {item.kind === "stack" && !inner && <path class="gw-leaves" d={leaves(width, height)} />}
      <g
        class="gw-body-of"
        role="treeitem"
        tabindex={-1}
        aria-label={`${item.label}, ${item.detail}`}
        aria-selected={selection !== null}
        aria-expanded={item.scope === null ? undefined : inner !== null}
        data-node={node ?? undefined}
        data-scope={item.scope ?? undefined}
      >
        <title>{`${item.node ?? (item.scope?.startsWith("#") ? item.label : item.scope)}\n${item.detail}`}</title>
        <rect class="gw-shape" width={width} height={height} rx={radius} />
        {inner && (
          // Chromium goes on styling and laying out what is in a hidden <g>, but not what is in a hidden <switch>.
          <switch class="gw-inside">
            <g>{children}</g>
          </switch>
        )}
        {isPill(item) ? <PillText box={box} /> : <BoxText box={box} />}
      </g>
      {box.tags.map((tag) => (
        <TagView key={tag.label + tag.y} tag={tag} reach={tag.x - width} selected={tag.tag?.node === selection} />
      ))}
      {selection && selection !== item.node && !box.tags.some(({ tag }) => tag?.node === selection) && (
        <FoldedSelection box={box} path={selection} measure={measure} />
      )}
      {badge && <Badge {...badge} />}
    </>
  );
}

function leaves(width: number, height: number): string {
  const leaf = (step: number) => `M${step + 5} ${height + step}H${width + step - 7}q7 0 7-7V${step + 5}`;
  return leaf(3) + leaf(6);
}

function PillText({ box: { face, width } }: { box: PlacedBox }) {
  return (
    <>
      <text class="gw-label" x={width / 2} y={face.detail ? 15 : 16} text-anchor="middle">
        {face.label}
      </text>
      {face.detail && (
        <text class="gw-detail" x={width / 2} y={27.5} text-anchor="middle">
          {face.detail}
        </text>
      )}
    </>
  );
}

function BoxText({ box: { item, face, width, inner } }: { box: PlacedBox }) {
  const left = item.scope === null ? 9 : TOGGLE_WIDTH + 4;
  return (
    <>
      {item.scope !== null && (
        <g class="gw-toggle">
          <rect width={TOGGLE_WIDTH + 2} height={HEADER_HEIGHT} />
          <path d={inner ? "M8 10l4 4 4-4" : "M10 8l4 4-4 4"} />
        </g>
      )}
      <text class="gw-label" x={left} y={16}>
        {face.label}
      </text>
      {face.count && (
        <text class="gw-detail gw-count" x={(inner ? face.titleWidth : width) - TITLE_GAP} y={16} text-anchor="end">
          {face.count}
        </text>
      )}
      {!inner && (
        <text class="gw-detail" x={left} y={30}>
          {face.detail}
        </text>
      )}
    </>
  );
}

function TagView({ tag, reach, selected }: { tag: PlacedTag; reach: number; selected: boolean }) {
  return (
    <g
      class={tag.hub === undefined ? "gw-tag" : "gw-tag gw-stub"}
      data-hub={tag.hub}
      transform={`translate(${tag.x} ${tag.y})`}
    >
      {reach > 0 && <path d={`M0 ${tag.height / 2}h${-reach}`} />}
      <g data-node={tag.tag?.node} data-selected={selected ? "" : undefined}>
        {tag.tag && <title>{tag.tag.node}</title>}
        <rect width={tag.width} height={tag.height} rx={3} />
        <text x={5} y={11}>
          {tag.label}
        </text>
      </g>
    </g>
  );
}

/** A selected node that is folded into this box shows as a tag on its lower edge. */
function FoldedSelection({ box, path, measure }: { box: PlacedBox; path: string; measure: Measure }) {
  const label = elide(path.split("/").slice(-2).join("/"), "tag", measure, 180);
  const [width, tag] = [measure(label, "tag") + 10, { node: path, label }];
  const placed = { tag, label, width, height: TAG_HEIGHT, x: box.width / 2 + 6, y: box.height - 3 };
  return <TagView tag={placed} reach={0} selected />;
}

function Badge({ text, x, y, width, height }: PlacedBadge) {
  return (
    <g class="gw-badge" data-warning={text === WARNING ? "" : undefined} transform={`translate(${x} ${y})`}>
      <rect width={width} height={height} rx={height / 2} />
      <text x={width / 2} y={10.5} text-anchor="middle">
        {text}
      </text>
    </g>
  );
}
