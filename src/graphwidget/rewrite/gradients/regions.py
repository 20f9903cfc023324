"""The forward tensors that a backward pass reads, and how they get to it from inside a function or a loop."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from graphwidget.analysis.shapes import dtype_of
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.build import NodeBuilder, Output, UniqueNames, constant_attrs
from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.model import kinds
from graphwidget.model.edges import Endpoint, Mask
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.ops.shapes import Known
from graphwidget.rewrite.gradients.dependence import Dependence
from graphwidget.rewrite.gradients.frames import Frame, Frames
from graphwidget.schema import protos

Shares = Iterable[tuple[Endpoint, Tensor]]
"""Terms of gradients. Those of one tensor add up."""
Walk = Callable[["Region", Collection[Endpoint], Shares, Collection[Endpoint]], dict[Endpoint, Tensor]]


class Pass:
    """What the regions of one backward pass share."""

    def __init__(self, model: Model, tracer: Tracer, scope: str, replaced: Collection[str]) -> None:
        self.model, self.tracer, self.scope, self.replaced = model, tracer, scope, replaced
        self.dependence = Dependence(model)
        self.refused: dict[str, list[str]] = {}
        """The paths of the nodes that no rule covers, by op."""
        self.edits: list[Callable[[], None]] = []
        """Changes to forward nodes. They come last, since the model describes the nodes as they were."""
        self.recordings: list[protos.FunctionDef] = []
        """Copies of forward functions, which join the library once the edits are made."""
        self._names = UniqueNames(model.functions)

    def new_function(self, name: str, original: protos.FunctionDef | None = None) -> protos.FunctionDef:
        """Not yet in the library."""
        function = protos.FunctionDef()
        if original is not None:
            function.CopyFrom(original)
            function.ClearField("attr")  # they describe the old signature, and name functions that could replace it
        function.signature.name = self._names.take(name)
        return function


class Forward:
    """A graph or function as one call runs it, with the copy of it to which nodes can be added."""

    def __init__(
        self, shared: Pass, instance: BodyInstance, target: protos.GraphDef | protos.FunctionDef, builder: NodeBuilder
    ) -> None:
        self.shared, self.instance, self.body, self.builder = shared, instance, instance.body, builder
        self.nodes = target.node if isinstance(target, protos.GraphDef) else target.node_def
        self.frames = Frames(self.body)
        self._inference = shared.model.derive(Inference)
        self._shapes = self._inference.frame(instance)

    def known(self, tensor: Endpoint) -> Known:
        self._inference.solve(self._shapes, [tensor[0]])
        return self._shapes.known(tensor)

    def output(self, tensor: Endpoint) -> Output:
        (node, port), body = tensor, self.body
        name, dtype = body.node_def(node).name, str(dtype_of(self.shared.model, self.instance, node, port) or "float32")
        if body.function is None or node >= body.size or (op_def := body.op_def(node)) is None:
            return Output(f"{name}:{port}" if port else name, dtype)
        attrs = body.current_attrs(node)
        spellings = [f"{name}:{arg.name}:{at}" for arg in op_def.output_arg for at in range(len(arg.dtypes(attrs)))]
        return Output(spellings[port], dtype)


@dataclass(frozen=True, eq=False)
class ForwardTensor(Tensor):
    """Rules are given every input and output of a node, and only those that they use are kept."""

    region: "Region" = field(repr=False)
    beside: int
    """Its node, or for a new tensor a node that runs whenever it does."""
    endpoint: Endpoint | None = None

    def resolved(self) -> Tensor:
        return self.region.recall(self)


class Region:
    """The main graph, a function or a loop's frame, with the tracer that writes its backward nodes.

    Those of a function or a loop are in a function of their own. Each forward run packs the tensors that they read
    into one optional, the *record*, so nothing is computed or drawn twice.
    """

    def __init__(
        self,
        forward: Forward,
        tracer: Tracer,
        outer: "Region | None" = None,
        invariants: Mapping[Endpoint, Endpoint] | None = None,
        frame: Frame | None = None,
    ) -> None:
        """`invariants` has the tensors that are those of the outer region, which need no record."""
        self.forward, self.tracer, self.outer, self.frame = forward, tracer, outer, frame
        self.invariants = invariants or {}
        self.recorded: list[Output] = []
        self._recalled: dict[str, Tensor] = {}
        self._unpacking = tracer.builder.unique_name("forward") if outer else ""

    def tensor(self, endpoint: Endpoint) -> ForwardTensor:
        output = self.forward.output(endpoint)
        known = self.forward.known(endpoint)
        return ForwardTensor(output.name, output.dtype, self.tracer, known, self, endpoint[0], endpoint)

    def added(self, output: Output, beside: int, known: Known | None = None) -> ForwardTensor:
        return ForwardTensor(output.name, output.dtype, self.tracer, known or Known(()), self, beside)

    def recall(self, tensor: ForwardTensor) -> Tensor:
        if tensor.name not in self._recalled:
            output = self._recall(tensor) if self.outer else tensor
            self._recalled[tensor.name] = Tensor(output.name, output.dtype, self.tracer, tensor.known)
        return self._recalled[tensor.name]

    def _recall(self, tensor: ForwardTensor) -> Output:
        assert self.outer is not None
        body, builder = self.forward.body, self.tracer.builder
        if tensor.endpoint is not None:
            source = body.source_of(tensor.endpoint, kinds.IDENTITY)
            if source in self.invariants:
                argument: Tensor = self.tracer.own(self.outer.tensor(self.invariants[source]))
                return argument
            if body.ops[source[0]] in kinds.CONSTANT:
                stored = body.node_def(source[0]).attr["value"].tensor
                return builder.add("Const", attrs=constant_attrs(stored))[0]
        if not self._may_be_dead[tensor.beside]:
            return self._record(tensor)
        # A dead input would kill the whole record, so a stand-in takes its place, and is made dead again when read.
        add, name = self.forward.builder.add, "record/if_alive"
        waited = add("Identity", [tensor], name=name).name
        trigger = add("ControlTrigger", name=name, after=[waited]).name
        stand_in = add("FakeParam", attrs={"dtype": tensor.dtype, "shape": ()}, name=name, after=[trigger])[0]
        value, position = map(self._record, add("Merge", [[tensor, stand_in]], name=name).outputs)
        return builder.add("Switch", [value, builder.add("Equal", [position, 0])[0]])[1]

    def _record(self, output: Output) -> Output:
        self.recorded.append(output)
        return Output(f"{self._unpacking}:components:{len(self.recorded) - 1}", output.dtype)

    @cached_property
    def _may_be_dead(self) -> Mask:
        """The nodes that come after a condition's Switch within one run of the region."""
        body, frames = self.forward.body, self.forward.frames
        switches = [node for node in body.nodes_with_op(kinds.SWITCH) if frames.of(node) is self.frame]
        ends = body.has_op(())
        ends[self.frame.merges if self.frame else []] = True
        return body.edges.consumers.reach((node for node in switches if not frames.is_turn(node)), ends)

    def pack(self, after: list[str]) -> Output:
        """Writes the forward node that makes the record."""
        add = self.forward.builder.add
        if not self.recorded:
            return add("OptionalNone", name="record", after=after)[0]
        return add("OptionalFromValue", [self.recorded], name="record")[0]

    def unpack(self, record: Tensor) -> None:
        """Writes the backward node that opens it."""
        if self.recorded:
            attrs = {
                "output_types": [each.dtype for each in self.recorded],
                "output_shapes": [None] * len(self.recorded),
            }
            builder, given = self.tracer.builder, self.tracer.own(record)
            builder.define(builder.copy(self._unpacking, "", [], {}), "OptionalGetValue", [given], attrs)
