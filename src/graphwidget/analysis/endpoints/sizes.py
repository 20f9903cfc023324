"""Chooses sizes for what the inputs' shapes leave open, such that every op accepts what it is then given.

It starts from a guess and infers the shapes that follow. Where an op's shape rule refuses them, it tries other sizes
for the inputs of that op, and keeps those that get furthest.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from graphwidget.analysis.endpoints.flags import flag_kind
from graphwidget.analysis.endpoints.hints import likely_shape
from graphwidget.analysis.endpoints.needs import fed_tensors
from graphwidget.analysis.flow import members
from graphwidget.analysis.roles import has_role
from graphwidget.analysis.roles.layers import forward_pass
from graphwidget.analysis.shapes import shape_of
from graphwidget.analysis.shapes.frames import Frame
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.analysis.shapes.rules import apply_rule
from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import Shape
from graphwidget.ops.registry import all_ops
from graphwidget.ops.shapes import element_count
from graphwidget.runtime.pruning import GraphElement

Sizes = tuple[int, ...]
Choice = Mapping[Endpoint, Sizes]

_OPEN_SIZE = 32
"""For an unknown length or image side: large enough for most windows, and quick to run."""
_CUSTOMARY_SIZES = (28, 64, 48, 80, 84, 96, 100, 112, 128, 160, 224, 227, 256, 299, 300, 416, 512, 1024, 16000)
_MOST_ELEMENTS = 20_000_000
_MOST_NODES_INFERRED = 20_000
"""Over all trials, which bounds the search to a second or two."""


def likely_sizes(model: Model, element: GraphElement, shape: Shape) -> Sizes:
    """Fills in what `shape` leaves open, in keeping with the sizes that are chosen for the other feeds."""
    if element_count(shape) is not None:
        return _filled(shape)
    found = None if element.instance.prefix else model.derive(_Search).shape((element.node, element.port or 0))
    return _filled(likely_shape(model, element, shape) if found is None else found)


def needed_shape(model: Model, element: GraphElement, shape: Shape) -> Shape:
    """The likely shape of a batch of pictures. Its sides stay open, unless a later op takes only one size."""
    likely = likely_shape(model, element, shape)
    if element.instance.prefix or (likely is not None and (len(likely) < 3 or None not in likely[1:])):
        return likely
    return model.derive(_Search).only_shape((element.node, element.port or 0)) or likely


def _filled(shape: Shape, batch: int = 1, side: int = _OPEN_SIZE) -> Sizes:
    return tuple((side if axis else batch) if size is None else size for axis, size in enumerate(shape or ()))


@dataclass(frozen=True)
class _Trial:
    choice: Choice
    frame: Frame
    accepted: int
    """How many ops took their inputs before the refusal."""
    refuser: int | None
    """The node of the main graph at which, or inside which, the shapes were refused."""
    numbers: list[int]
    """The sizes and counts that the refusing op was given. One of them is often the size that it wants."""


class _Search:
    def __init__(self, model: Model) -> None:
        self._model, self._body = model, model.body
        self._inference = Inference(model)
        self._flow = model.derive(forward_pass).evidence.flow
        self._budget = _MOST_NODES_INFERRED
        self._refused_anyway: set[int] = set()
        instance, wanted = BodyInstance(model.body), has_role(model, model.body, "model", "loss")
        self._open: dict[Endpoint, Shape] = {}
        for tensor in fed_tensors(model):
            shape = shape_of(model, instance, *tensor)
            if element_count(shape) is None:
                is_flag = flag_kind(model, tensor)
                self._open[tensor] = () if is_flag else likely_shape(model, GraphElement(instance, *tensor), shape)
        reached = self._flow.downstream(self._flow.mask(node for node, _ in self._open)) & wanted
        # The network first, so that a loss which cannot be satisfied does not hold it up.
        is_loss = has_role(model, model.body, "loss")
        self._order = sorted((node for node in model.body.flow_order if reached[node]), key=is_loss.__getitem__)
        del self._order[_MOST_NODES_INFERRED:]
        self._results = members(self._flow.producers(is_loss) & ~is_loss & model.derive(forward_pass).from_data)
        self._labels = {tensor for tensor, shape in self._open.items() if shape is None and is_loss[tensor[0]]}
        self._best = self._search()

    def shape(self, tensor: Endpoint) -> Shape:
        if tensor in self._best.choice:
            return self._best.choice[tensor]
        self._inference.solve(self._best.frame, [tensor[0]])
        return self._best.frame.known(tensor).shape

    def only_shape(self, tensor: Endpoint) -> Shape:
        """What was found for an input, if that was accepted and larger sides are not."""
        sizes = self._best.choice.get(tensor, ())
        declared = self._open.get(tensor) or (None, None, None, *sizes[3:])
        if len(sizes) < 3 or len(declared) != len(sizes) or self._best.refuser is not None:
            return None
        if any(
            len(other) > 2 for each, other in self._best.choice.items() if each != tensor and each not in self._labels
        ):
            return None  # a refusal may only mean that two pictures must be alike
        sides = [(tensor, axis) for axis, size in enumerate(declared) if axis and size is None]
        side = max((sizes[axis] for _, axis in sides), default=0)
        multiple, odd = (self._try(_resized(self._best.choice, sides, size)) for size in (4 * side, 2 * side + 37))
        # A flattening takes a multiple by growing the batch. Where only joins refuse odd sides, many sizes will do.
        is_flattened = odd.refuser is not None and self._body.ops[odd.refuser] == "Reshape"
        return (declared[0], *sizes[1:]) if multiple.refuser is not None or is_flattened else None

    def _search(self) -> _Trial:
        batches = [shape[0] for shape in self._open.values() if shape and len(shape) > 1 and shape[0]]
        batch = batches[0] if batches else 1
        best = self._try({tensor: _filled(shape, batch) for tensor, shape in self._open.items()})
        while (refuser := best.refuser) is not None and self._budget > 0:
            trials = (self._try({**best.choice, **change}) for change in self._changes(best) if self._budget > 0)
            if better := next((trial for trial in trials if trial.accepted > best.accepted), None):
                best = better
            else:
                self._refused_anyway.add(refuser)
                best = self._try(best.choice)
        return best

    def _try(self, choice: Choice) -> _Trial:
        pins = {self._body.tensor_name(tensor): sizes for tensor, sizes in choice.items()}
        frame = Frame(self._body, (), {**self._model.pinned_shapes, **pins})
        seen: set[Frame] = set()
        for accepted, node in enumerate(self._order):
            self._inference.solve(frame, [node])
            if node not in self._refused_anyway and (numbers := _refusal(frame, node, seen)) is not None:
                self._budget -= len(frame.outputs) + sum(len(each.outputs) for each in seen)
                return _Trial(choice, frame, accepted, node, numbers)
        return _Trial(choice, frame, len(self._order), None, [])

    def _changes(self, trial: _Trial) -> Iterator[Choice]:
        """The likeliest first."""
        before = self._flow.upstream(self._flow.mask([trial.refuser or 0]))
        involved = {tensor: trial.choice[tensor] for tensor in self._open if before[tensor[0]]}
        tried = [involved]
        for change in self._candidates(trial, involved):
            whole = {**involved, **change}
            if whole not in tried and all((element_count(sizes) or 0) <= _MOST_ELEMENTS for sizes in change.values()):
                tried.append(whole)
                yield change

    def _candidates(self, trial: _Trial, involved: Choice) -> Iterator[Choice]:
        batch = next((sizes[0] for tensor, sizes in trial.choice.items() if sizes and self._open[tensor]), 1)
        results = [_filled(shape) for node in self._results if (shape := trial.frame.known((node, 0)).shape)]
        usual = [(batch,), (batch, _OPEN_SIZE), *((batch, _OPEN_SIZE, _OPEN_SIZE, depth) for depth in (3, 1))]
        shapeless = [tensor for tensor in involved if self._open[tensor] is None]
        for tensor in sorted(shapeless, key=lambda tensor: tensor not in self._labels):
            like_results = [*results, *(sizes[:-1] for sizes in results)] if tensor in self._labels else []
            like_operands = [(size,) * rank for size in trial.numbers for rank in (1, 2)]
            yield from ({tensor: sizes} for sizes in (*like_results, *usual, *like_operands))
        axes = [
            (tensor, axis)
            for tensor, sizes in involved.items()
            for axis, size in enumerate(self._open[tensor] or [None] * len(sizes))
            if size is None
        ]
        batches, sides = [each for each in axes if not each[1]], [each for each in axes if each[1]]
        own_sides = [[each for each in sides if each[0] == tensor] for tensor in reversed(list(involved))]
        lengths = sides or [each for each in batches if len(involved[each[0]]) == 1]
        lengths = [(tensor, axis) for tensor, axis in lengths if self._open[tensor] or axis != 3]  # not the channels
        customary = [_resized(involved, lengths, size) for size in _CUSTOMARY_SIZES]
        # A large enough batch or side satisfies any flattening, and a size of 1 any broadcast, but neither was meant.
        if trial.refuser is not None and self._body.ops[trial.refuser] == "Reshape" and len(sides) > 1:
            yield from customary
        for sizes in ([size for size in trial.numbers if size > 1], [1]):
            for group in (batches, sides, *own_sides, *([each] for each in axes)):
                yield from (_resized(involved, group, size) for size in sizes)
        yield from customary
        yield from (_resized(involved, axes, size) for size in (_OPEN_SIZE, *_CUSTOMARY_SIZES))


def _resized(choice: Choice, axes: list[tuple[Endpoint, int]], size: int) -> Choice:
    return {
        tensor: tuple(size if (tensor, axis) in axes else old for axis, old in enumerate(sizes))
        for tensor, sizes in choice.items()
    }


def _refusal(frame: Frame, node: int, seen: set[Frame]) -> list[int] | None:
    """The numbers around the first op that refuses its inputs: this node, or one in the functions that it calls."""
    waiting = [(frame, node)]
    for frame, node in waiting:
        for attr in frame.body.callees(node) if frame.callees else ():
            if (callee := frame.callees.get((node, attr))) and callee not in seen:
                seen.add(callee)
                waiting += [(callee, inner) for inner in callee.outputs]
        op, inputs = frame.body.ops[node], frame.inputs(node)
        entry = all_ops().get(op)
        if not inputs or not entry or not entry.shape or op in kinds.INPUT:
            continue
        if any(element_count(known.shape) is None for known in inputs):
            continue
        outputs = apply_rule(frame.body, node, inputs)
        if outputs is None or (op in kinds.WINDOW and outputs and element_count(outputs[0].shape) == 0):
            numbers = [size for known in reversed(inputs) for size in known.shape or ()]
            for known in inputs:
                if known.value is not None and known.value.dtype.kind == "i":
                    numbers += known.value.ravel().tolist()
            numbers += [attr.i for attr in frame.body.node_def(node).attr.values()]
            return [size for size in dict.fromkeys(numbers) if size and size > 0]
    return None
