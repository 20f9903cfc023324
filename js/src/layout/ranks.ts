import { at, type Block, BORDER, type Link, obtain } from "./cells";

/** Unconnected parts sit side by side up to about this width, and then wrap. */
const SHELF_WIDTH = 600;
/** An open scope counts as no wider than this, so that opening one does not reshuffle its neighbours. */
const WIDEST_COUNTED = 240;
const GAP = 18;

/** The row of each block: below all that feed it, with short edges, and with at most `capacity` blocks in a row. */
export function assignRanks(blocks: Block[], links: Link[], capacity: number): number[] {
  const later = blocks.map((): number[] => []);
  const pull = blocks.map(() => 0);
  for (const { from, to } of links) {
    if (from === BORDER || to === BORDER) continue;
    const [upper, lower] = from < to ? [from, to] : [to, from];
    at(later, upper).push(lower);
    pull[upper] = at(pull, upper) + 1;
    pull[lower] = at(pull, lower) - 1;
  }

  const ranks = blocks.map(() => 0);
  for (const [block, followers] of later.entries()) {
    for (const other of followers) ranks[other] = Math.max(at(ranks, other), at(ranks, block) + 1);
  }

  const parts = connectedParts(blocks.length, links);
  for (const part of parts) {
    const filled = new Map<number, number>();
    // From the bottom up, each block sinks towards its consumers if that shortens more edges than it lengthens.
    for (const block of part.toReversed()) {
      const lowest = Math.min(...at(later, block).map((other) => at(ranks, other) - 1));
      let rank = at(pull, block) >= 0 && lowest < Infinity ? lowest : Math.min(lowest, at(ranks, block));
      if (!at(blocks, block).minor) {
        while ((filled.get(rank) ?? 0) >= capacity) rank--;
        filled.set(rank, (filled.get(rank) ?? 0) + 1);
      }
      ranks[block] = rank;
    }
  }
  return shelve(parts, ranks, blocks);
}

/** The largest first. All that touches the border is one part. */
function connectedParts(count: number, links: Link[]): number[][] {
  const leader = Array.from({ length: count + 1 }, (_, i) => i);
  const leaderOf = (block: number) => {
    let found = block === BORDER ? count : block;
    while (at(leader, found) !== found) {
      leader[found] = at(leader, at(leader, found));
      found = at(leader, found);
    }
    return found;
  };
  for (const { from, to } of links) leader[leaderOf(from)] = leaderOf(to);
  const parts = new Map<number, number[]>();
  for (let block = 0; block < count; block++) obtain(parts, leaderOf(block), () => []).push(block);
  return [...parts.values()].sort((a, b) => b.length - a.length);
}

/** Moves each part's rows to the shelf where it fits. */
function shelve(parts: number[][], ranks: number[], blocks: Block[]): number[] {
  const limit = Math.max(SHELF_WIDTH, Math.sqrt(blocks.length) * 110);
  const shelved = [...ranks];
  let [top, bottom, used, hasOverflowed] = [0, 0, 0, false];
  for (const part of parts) {
    const widths = new Map<number, number>();
    for (const block of part) {
      const rank = at(ranks, block);
      widths.set(rank, (widths.get(rank) ?? 0) + Math.min(WIDEST_COUNTED, at(blocks, block).width) + GAP);
    }
    const width = Math.max(...widths.values());
    // A lone box beside a long part costs less room than one below it.
    const slack = part.length === 1 && bottom - top > 1 && !hasOverflowed ? Infinity : 0;
    hasOverflowed ||= used > 0 && used + width > limit;
    if (used + width > limit + slack) [top, used] = [bottom, 0];
    const rows = new Map([...widths.keys()].sort((a, b) => a - b).map((rank, i) => [rank, top + i]));
    for (const block of part) shelved[block] = rows.get(at(ranks, block)) ?? top;
    [bottom, used] = [Math.max(bottom, top + rows.size), used + width];
  }
  return shelved;
}
