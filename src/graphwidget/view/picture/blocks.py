"""Gives a long, flat network the outline that its file lacks: named stages, repeated blocks, and layers."""

import re
from collections.abc import Hashable, Iterator

import numpy as np

from graphwidget.view.picture import limits
from graphwidget.view.picture.boxes import Box
from graphwidget.view.picture.chain import Chain, Group
from graphwidget.view.picture.labels import block_name, layer_name, section_name, stem_of
from graphwidget.view.picture.stacks import structures_of

_STAGE_END = re.compile(
    r"\d(?!(?<=[Cc]onv\d)d)(?=[a-z]?[-_.][\w.-]*?[A-Za-z]|[a-z]$)|(?<=\d)(?<![Cc]onv\d)[a-z](?=[-_.])"
)
"""After `block_3` in `block_3_expand`, and after both `block4` and `block4b` in `block4b_bn`."""


def outline(chain: Chain, stage: str | None, room: int) -> list[Box]:
    """In flow order. `stage` names the section that holds the chain, if one does. `room` is in rows."""
    if stage is None:
        chain = chain.with_groups(list(_beside_layers(chain, room)))
        chain = chain.with_groups(_weights_apart(chain) if chain.is_inner else [])
    if chain.rows > max(room, limits.MOST_ROWS - 2) and not _is_outline_already(chain):
        chain = chain.with_groups(_stages(chain, stage or ""))
        chain = chain.with_groups(list(_repeats(chain)))
        chain = chain.with_groups(list(_layers(chain)))
        if chain.rows > room and len(chain.boxes) <= limits.MOST_ITEMS_IN_OUTLINE:
            chain = chain.with_groups(_shortened(chain, room))
    return chain.boxes


def _is_outline_already(chain: Chain) -> bool:
    """A short top level whose layers are scopes is the figure that its author drew."""
    is_short = not chain.is_inner and len(chain.boxes) <= limits.MOST_ITEMS_AS_AUTHORED
    return is_short and all(box.kind != "op" for box, core in zip(chain.boxes, chain.has_core, strict=True) if core)


def _beside_layers(chain: Chain, room: int) -> Iterator[Group]:
    """What comes before the first layer, and what neither leads to a layer nor comes from one."""
    cores = [position for position, has_core in enumerate(chain.has_core) if has_core]
    if not cores:
        return
    before, after = chain.flow.predecessors.reach(cores), chain.flow.successors.reach(cores)
    early = [position for position in chain.free if not after[position]]
    joins = chain.flow.predecessors.reach([*np.flatnonzero(after).tolist(), *chain.leaving])
    preparing = [position for position in early if before[position] and not chain.is_weight[position]]
    # A short top level has room for its preprocessing, and people who wrote it op by op look for those ops.
    if len(preparing) >= limits.FEWEST_BESIDE_LAYERS and (chain.rows > room or chain.is_inner):
        own = set(preparing)
        for position in reversed(early):
            users = chain.flow.successors[position]
            if chain.is_weight[position] and users and own.issuperset(users):
                own.add(position)
        yield sorted(own), chain.block(sorted(own), "preprocessing")
    aside = [at for at in early if not joins[at]]
    if _is_outline_already(chain) and any(chain.boxes[at].kind == "scope" for at in aside):
        return
    if len(aside) >= limits.FEWEST_BESIDE_LAYERS:
        yield aside, chain.block(aside, "side branches")


def _weights_apart(chain: Chain) -> list[Group]:
    """Weights that are kept in scopes of their own, beside the scopes that use them."""
    own: set[int] = set()
    for position in reversed(chain.free):
        users = chain.flow.successors[position]
        if chain.is_weight[position] and users and all(chain.boxes[at].kind != "op" or at in own for at in users):
            own.add(position)
    others = (position for position in range(len(chain.boxes)) if position not in own)
    own.difference_update(np.flatnonzero(chain.flow.successors.reach(others)).tolist())
    has_scope = any(chain.boxes[position].kind in ("scope", "stack") for position in own)
    return [(sorted(own), chain.block(sorted(own), "weights"))] if has_scope else []


def _stages(chain: Chain, outer: str) -> list[Group]:
    """Runs whose names start alike up to a number, as Keras and Caffe name the layers of a block."""
    runs: list[tuple[str, list[int]]] = []
    for at, position in enumerate(chain.free):
        name = chain.boxes[position].label.partition("/")[0][: limits.LONGEST_STAGE_NAME]
        if end := _STAGE_END.search(name, len(outer) if name.startswith(outer) else 0):
            if not runs or runs[-1][0] != name[: end.end()]:
                runs.append((name[: end.end()], []))
            runs[-1][1].append(at)
    spans = [(name, chain.free[own[0] : own[-1] + 1]) for name, own in runs if len(own) > 1]
    if len(spans) < 2 or 2 * sum(len(span) for _, span in spans) < len(chain.free):
        return []
    return [(span, chain.block(span, name)) for name, span in spans]


def _segments(chain: Chain) -> list[list[int]]:
    """Cuts the chain wherever all the data passes through one box. Weights and masks may pass by."""
    segments: list[list[int]] = [[]]
    reach, free = 0, set(chain.free)
    for position in chain.free:
        segments[-1].append(position)
        users = [user for user in chain.flow.successors[position] if user in free]
        if chain.is_weight[position] or (len(users) >= limits.FEWEST_MASK_USERS and _is_mask(chain, position)):
            continue
        if reach <= position:
            segments.append([])
        reach = max([reach, *users])
    return [segment for segment in segments if segment]


def _is_mask(chain: Chain, position: int) -> bool:
    """Whether a box with many users is made beside the network, rather than by it."""
    reached = [position]
    for box in reached:
        if chain.has_core[box] or len(reached) > limits.MOST_ITEMS:
            return False
        reached += chain.flow.predecessors[box]
    return True


def _repeats(chain: Chain) -> Iterator[Group]:
    segments = _segments(chain)
    structures = structures_of(chain.filtered, chain.holder, chain.wires)
    body, is_core = chain.filtered.body, chain.filtered.is_core

    def likeness(position: int) -> Hashable:
        box = chain.boxes[position]
        if box.kind == "section":  # stages with the same layers are alike, with or without a shortcut or padding
            return stem_of(box.label), *sorted(body.ops[node] for node in box.members if is_core[node])
        called = body.callees(box.members[0]).values() if box.kind == "call" else ()
        return structures[position], *map(stem_of, called)

    codes: dict[Hashable, int] = {}
    keys = [
        codes.setdefault(tuple(likeness(at) for at in segment if not chain.is_weight[at]), len(codes))
        for segment in segments
    ]
    has_core = [any(chain.has_core[at] for at in segment) for segment in segments]
    start, may_start = 0, has_core if any(has_core) else [True] * len(keys)
    while start < len(keys):
        period, count = _longest_repeat(keys, start) if may_start[start] else (1, 1)
        firsts = range(start, start + period * count, period)
        blocks = [[at for segment in segments[first : first + period] for at in segment] for first in firsts]
        sample = [chain.boxes[at] for at in blocks[0]]
        is_large = len(sample) > 1 and sum(chain.has_core[at] for at in blocks[0]) > 1
        if count < (2 if is_large else limits.FEWEST_REPEATS) or (len(sample) == 1 and sample[0].scope is None):
            start += 1
            continue
        name = block_name(chain.filtered, sample)
        parts = [chain.block(block, f"{name} {number}") for number, block in enumerate(blocks, 1)]
        label = name if len(sample) > 1 else f"{parts[0].label} … {parts[-1].label}"
        yield [at for block in blocks for at in block], chain.group("stack", label, parts)
        start += period * count


def _longest_repeat(keys: list[int], start: int) -> tuple[int, int]:
    """The length and the count of the pattern whose repeats cover most from `start` on."""
    best = (1, 1)
    for period in range(1, min(limits.LONGEST_REPEAT, (len(keys) - start) // 2) + 1):
        if keys[start + period] != keys[start] or (period % best[0] == 0 and period < best[0] * best[1]):
            continue
        pattern, count = keys[start : start + period], 1
        while keys[start + count * period : start + (count + 1) * period] == pattern:
            count += 1
        if count > 1 and period * count > best[0] * best[1]:
            best = (period, count)
    return best


def _layers(chain: Chain) -> Iterator[Group]:
    """Each core with its weights, and with the bias, normalization, activation and pooling that follow it."""
    successors, predecessors, is_weight = chain.flow.successors, chain.flow.predecessors, chain.is_weight
    free = {position for position in chain.free if chain.boxes[position].kind not in ("stack", "section")}

    steps = set(chain.free)  # a flag such as `training` is none

    def follows(position: int) -> bool:
        inputs = [
            other
            for other in predecessors[position]
            if not is_weight[other] and (other in steps or predecessors[other])
        ]
        return position in free and not chain.has_core[position] and len(inputs) == 1

    for core in sorted(free):
        if not chain.has_core[core]:
            continue
        layer = [core]
        while len(after := successors[layer[-1]]) == 1 and after[0] > layer[-1] and follows(after[0]):
            layer.append(after[0])
        for position in layer:
            own = (other for other in predecessors[position] if is_weight[other] and len(successors[other]) == 1)
            layer += [other for other in own if other in free and other < position]
        if len(layer) > 1:
            yield (
                layer,
                chain.block(
                    sorted(layer), layer_name(chain.filtered, chain.boxes[core], [chain.boxes[at] for at in layer])
                ),
            )


def _shortened(chain: Chain, room: int) -> list[Group]:
    """Joins neighbouring steps until the chain fits: first those that compute least, then those named alike."""
    depths, boxes = chain.flow.depths(), chain.boxes
    cores = np.bincount(chain.holder.positions, chain.filtered.is_core[chain.holder.nodes], len(boxes))

    def cost(pair: list[int]) -> tuple[bool, float, int]:
        layers = [boxes[at] for at in pair if cores[at]]
        has_stack = any(box.kind == "stack" for box in layers)
        return has_stack, cores[pair].sum() * len({stem_of(box.label) for box in layers}), len(pair)

    def rows_saved(run: list[int]) -> int:
        return len({depths[at] for at in run if not chain.is_weight[at]}) - 1

    runs = _segments(chain)
    joined: list[list[int]] = []
    while len(runs) > 2 and chain.rows - sum(map(rows_saved, joined)) > room:
        at = min(range(len(runs) - 1), key=lambda at: cost(runs[at] + runs[at + 1]))
        joined = [*(run for run in joined if run not in runs[at : at + 2]), runs[at] + runs[at + 1]]
        runs[at : at + 2] = joined[-1:]
    if chain.rows - sum(map(rows_saved, joined)) > room:
        return []
    return [(run, chain.block(run, section_name(chain.filtered, [boxes[at] for at in run]))) for run in joined]
