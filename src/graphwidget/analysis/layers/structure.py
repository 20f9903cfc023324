"""Finds the layers that have a core, from ops and edges alone."""

import heapq
from collections import defaultdict
from collections.abc import Container

from graphwidget.analysis.layers.groups import Group, Groups
from graphwidget.analysis.layers.network import Network, fixed_ancestors
from graphwidget.analysis.layers.recurrence import RECURRENT_KINDS, recurrent_kind
from graphwidget.analysis.layers.steps import Step, reach
from graphwidget.model import kinds

_MOST_STEPS_IN_FORMULA = 64
_FEWEST_UNROLLED_STEPS = 2
_MOVES = kinds.UNCHANGED | kinds.LAYOUT
_AFTER_LOOP = kinds.LOOP_RECORD | kinds.IDENTITY | kinds.REVERSE | kinds.SLICE
_AFFINE = kinds.ARITHMETIC | kinds.SUM


def find_cores(network: Network) -> Groups:
    groups = Groups(step for step in network.steps if step.is_data and step not in network.sources)
    _loops(network, groups)
    for step in groups.of:
        if groups.is_free(step) and not step.loop_depth and (kind := _core_kind(network, step)):
            has_bias = kind in ("dense", "convolution")
            groups.join([step, *(_bias(step) if has_bias else ())], kind, step)
    _unrolled_cells(network, groups)
    for step in groups.of:
        if step.op == "Softmax" and groups.is_free(step):
            _attention(groups, step)
    for step in groups.of:
        if len(step.data_inputs) > 1 and groups.is_free(step) and not step.loop_depth and step.op not in kinds.CONCAT:
            groups.join([step, *_formula(groups, step)])
    for group in groups.all():
        if groups.of[group.steps[0]] is group and not group.kind and not group.steps[0].loop_depth:
            _normalization(network, groups, group)
    return groups


def _core_kind(network: Network, step: Step) -> str:
    op = step.op
    if op in kinds.CONVOLUTION:
        return "convolution"
    if op in kinds.PRODUCT:
        return "dense" if any(not each.is_data for each in step.inputs) else "product"
    if op in kinds.LOOKUP:
        return "embedding" if not all(each.is_data for each in step.inputs) and network.weights([step]) else ""
    if op in kinds.FUSED_RECURRENCE:
        return recurrent_kind([step])
    return "normalization" if op in kinds.NORMALIZATION else "pooling" if op in kinds.POOL else ""


def _chain(step: Step, ops: Container[str]) -> list[Step]:
    """The steps after this one, for as long as each is the only user, has one of the ops and takes no other data."""
    chain: list[Step] = []
    while len(step.users) == 1 and step.users[0].op in ops and step.users[0].data_inputs == [step]:
        chain.append(step := step.users[0])
        if len(chain) == _MOST_STEPS_IN_FORMULA:
            break
    return chain


def _bias(core: Step) -> list[Step]:
    """The sum that follows a product, and the reshaping between them."""
    chain = _chain(core, _MOVES | kinds.SUM)
    end = next((place for place, step in enumerate(chain) if step.op in kinds.SUM), -1)
    return chain[: end + 1]


def _loops(network: Network, groups: Groups) -> None:
    # A loop's counter, which is no data, is what joins its parts.
    seen: set[Step] = set()
    after = {step for step in groups.of if step.op in _AFTER_LOOP and len(step.data_inputs) == 1}
    for first in [step for step in groups.of if step.loop_depth]:
        if first in seen:
            continue
        seen.add(first)
        loop = [first]
        for step in loop:
            for other in (*(each for each in step.inputs if each.loop_depth), *step.users) if step.loop_depth else ():
                if other not in seen:
                    seen.add(other)
                    loop.append(other)
        inside = [step for step in loop if step.is_data]
        cores = [step for step in inside if step.op in kinds.LAYER_CORE or step.op in kinds.LOOKUP]
        # The transpose that begins the next layer is outside the scope around this loop.
        around = first.label[: max(first.label.find("while"), 0)]
        own = [step for step in reach(inside, upstream=False, within=after) if step.label.startswith(around)]
        if network.weights(cores):
            groups.join([*inside, *own], recurrent_kind(inside), first)
        else:
            groups.join([*inside, *own])


def _unrolled_cells(network: Network, groups: Groups) -> None:
    """A cell that is written out for each time step uses its weights again on what it made with them."""
    uses = defaultdict(list)
    for group in groups.all():
        if group.core and group.kind in ("dense", *RECURRENT_KINDS) and not group.core.loop_depth:
            uses[frozenset(network.weights([group.core]))].append(group.core)
    repeated = [cores for key, cores in uses.items() if key and len(cores) >= _FEWEST_UNROLLED_STEPS]
    shared = {step for cores in repeated for core in cores for step in groups.of[core].steps}
    gating = _MOVES | _AFFINE | kinds.ACTIVATION | kinds.CLIP | kinds.SPLIT | kinds.SLICE | kinds.CONCAT | kinds.COPY
    allowed = shared | {step for step in groups.of if groups.is_free(step) and step.op in gating} if shared else shared
    for cores in repeated:
        later = set(reach(cores, upstream=False, within=allowed))
        between = reach(cores, upstream=True, within=later)
        is_chained = any(source in later for core in cores for source in core.inputs)
        if is_chained and (recurrent_kind(between) != "RNN" or any(step.op == "Tanh" for step in between)):
            groups.join(between, "RNN", cores[0])
    for group in groups.all():
        if group.kind == "RNN" and group.core in shared:
            _finish_unrolled(groups, group, repeated, allowed)


def _finish_unrolled(groups: Groups, cell: Group, repeated: list[list[Step]], allowed: set[Step]) -> None:
    """Adds the products on each step's input, and the gates of the first and the last step."""
    if not cell.core or groups.of[cell.core] is not cell:
        return
    parts = {step for step in allowed if step.op in kinds.SPLIT or step.op in kinds.SLICE}
    near = (source for step in reach(cell.steps, upstream=True, within=parts) for source in step.data_inputs)
    sources = {groups.of[step].core for step in near if step in groups.of and groups.of[step].kind == "dense"}
    feeding = [core for cores in repeated if sources.intersection(cores) for core in cores]
    later = set(reach(feeding, upstream=False, within=allowed))
    cell = groups.join([*reach(cell.steps, upstream=True, within=later), *feeding])
    ops = {step.op for step in cell.steps}
    gates = {step for step in allowed if groups.is_free(step) and step.op in ops}
    cell = groups.join(reach(cell.steps, upstream=False, within=gates))
    cell.kind = recurrent_kind(cell.steps)


def _attention(groups: Groups, softmax: Step) -> None:
    """A softmax between two products of data, with the projections that serve only them."""
    before, after = _way_to_product(groups, softmax, upstream=True), _way_to_product(groups, softmax, upstream=False)
    if not (before and after):
        return
    group = groups.join([*before, *after], "attention", softmax)
    moves = _MOVES | kinds.SCALE | kinds.SPLIT | kinds.SLICE
    projected = False
    for step in group.sources:
        way = [step]
        while groups.is_free(way[-1]) and way[-1].op in moves and len(way[-1].data_inputs) == 1:
            way += way[-1].data_inputs
        if way[-1] in groups.of and groups.of[way[-1]].kind in ("dense", "convolution", "attention"):
            source = groups.of[way[-1]]
            if source is groups.of[softmax] or (source.kind != "attention" and len(source.users) == 1):
                projected = True
                groups.join([softmax, *way])
    last = after[-1]
    way = [last, *_chain(last, _MOVES)]
    if projected and len(users := way[-1].users) == 1 and groups.of[users[0]].kind == "dense":
        groups.join([softmax, *way, *users])


def _way_to_product(groups: Groups, start: Step, *, upstream: bool) -> list[Step]:
    """The steps between `start` and the nearest product of data, which comes last."""
    found = [start]
    for step in found:
        for other in step.data_inputs if upstream else step.users:
            if other in groups.of and groups.of[other].kind == "product":
                later = set(reach([other], upstream=not upstream, within=set(found))) - {other}
                return [*later, other]
            if groups.is_free(other) and other not in found and len(found) < _MOST_STEPS_IN_FORMULA:
                found.append(other)
    return []


def _formula(groups: Groups, end: Step) -> list[Step]:
    """The steps that compute `end` from a single tensor, as in x * sigmoid(x). Empty if a layer is on the way.

    The two branches of a condition may each hold one layer, as they do for training and for inference.
    """
    frontier = {step.rank: step for step in end.data_inputs}
    ranks = sorted(-rank for rank in frontier)
    found: list[Step] = []
    cores = set()
    while len(ranks) > 1:
        step = frontier[-heapq.heappop(ranks)]
        if step not in groups.of or step.loop_depth or len(found) > _MOST_STEPS_IN_FORMULA:
            return []
        if groups.of[step].kind:
            cores.add(groups.of[step])
            if end.op not in kinds.MERGE or len(cores) > len(end.inputs):
                return []
        if step.op in kinds.ACTIVATION and end.op not in kinds.MERGE and _are_apart(step, end):
            return []
        found.append(step)
        for source in step.data_inputs:
            if source.rank not in frontier:
                frontier[source.rank] = source
                heapq.heappush(ranks, -source.rank)
    return found


def _are_apart(first: Step, second: Step) -> bool:
    """Whether they are in scopes side by side, as two of Keras's layers are."""
    scopes = (f"/{step.label}".rpartition("/")[0] + "/" for step in (first, second))
    outer, inner = sorted(scopes, key=len)
    return not inner.startswith(outer)


def _normalization(network: Network, groups: Groups, group: Group) -> None:
    """A division by the root of a variance, measured or stored, with the centring before and the scaling after."""
    ops = {step.op for step in group.steps}
    last = max(group.steps, key=lambda step: step.rank)
    is_measured = ops & kinds.ROOT and ops & kinds.AXIS_REDUCTION and len(group.sources) == 1
    is_stored = last.op in kinds.SCALE and any(step.op in kinds.ROOT for step in fixed_ancestors(last))
    if not is_measured and not is_stored:
        return
    centring = [
        step
        for step in group.sources
        if step.op == "Sub" and groups.is_free(step) and len(groups.of[step].sources) == 1
        if set(groups.of[step].users) <= set(group.steps)
    ]
    if not (is_measured or centring or network.weights([last])):
        return
    chain = _chain(last, _AFFINE | kinds.RESHAPE)
    scaling = [place for place, step in enumerate(chain) if step.op in _AFFINE and network.weights([step])][:2]
    groups.join([last, *centring, *chain[: scaling[-1] + 1 if scaling else 0]], "normalization", last)
