"""The nodes whose purpose is plain from their op or from the MetaGraph, with what follows from them."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from graphwidget.analysis.flow import Flow, members
from graphwidget.analysis.roles import vocabulary as words
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, GHOST, Body, split_port
from graphwidget.model.edges import Indices, Mask
from graphwidget.model.model import Model

_INIT_KEYS = (
    "init_op",
    "local_init_op",
    "ready_op",
    "ready_for_local_init_op",
    "table_initializer",
    "legacy_init_op",
    "serving_init_op",
    "saved_model_main_op",
)
_RESTORE_STEPS = kinds.ASSIGN | kinds.TABLE_FILL | kinds.REARRANGE | {"NoOp"}


class RoleEvidence:
    def __init__(self, model: Model, body: Body) -> None:
        self._model = model
        self.body = body
        self.flow = Flow(body)
        self.writes = body.has_op(kinds.WRITE)
        self.applies = body.has_op(kinds.OPTIMIZER_STEP)
        self.pipeline = body.has_op(kinds.PIPELINE)
        self.pipeline_ends = body.has_op(kinds.PIPELINE_END)
        self.summaries = body.has_op(kinds.SUMMARY)

    def nodes_named(self, names: Iterable[object]) -> Mask:
        """Names from the MetaGraph, which mean nothing inside a function and may be stale."""
        index = {} if self.body.function is not None else self.body.index
        wanted = (split_port(name)[0] for name in names if isinstance(name, str))
        return self.flow.mask(index[name] for name in wanted if name in index)

    def collected(self, *keys: str) -> Mask:
        return self.nodes_named(item for key in keys for item in self._model.collection(key))

    @cached_property
    def first_input(self) -> Indices:
        """Each node's first producer, or the node itself if it has none."""
        edges = self.body.edges
        first = np.arange(len(self.body), dtype=np.int32)
        leading = np.flatnonzero(np.diff(edges.targets, prepend=-1))
        first[edges.targets[leading]] = edges.sources[leading]
        return first

    @cached_property
    def subject(self) -> Indices:
        """Each node's first producer, seen through the ops that carry a variable into a branch or loop."""
        origin = np.where(self.body.has_op(kinds.PASS_THROUGH), self.first_input, np.arange(len(self.body)))
        for _ in range(len(self.body).bit_length()):
            further = origin[origin]
            if np.array_equal(further, origin):
                break
            origin = further
        subject: Indices = origin[self.first_input]
        return subject

    @cached_property
    def variables(self) -> Mask:
        """In a function, or a graph traced from one, a variable comes in as an argument or placeholder."""
        uses = self.body.has_op(kinds.RESOURCE_READ) | self.writes | self.applies
        return self.body.has_op(kinds.VARIABLE) | (self.flow.mask(self.subject[uses]) & self._given)

    @cached_property
    def _given(self) -> Mask:
        return self.body.has_op(kinds.PLACEHOLDER | {ARGUMENT, GHOST})

    @cached_property
    def feeds(self) -> Mask:
        """Where data comes in."""
        boundary = self.body.has_op({words.TORCH_BOUNDARY}) & (self.first_input == np.arange(len(self.body)))
        feeds: Mask = (self._given & ~self.variables) | self.pipeline_ends | boundary
        return feeds

    @cached_property
    def dead_ends(self) -> Mask:
        """Results that nothing uses, other than the spare outputs that TensorFlow wraps for a branch or loop."""
        flow = self.flow
        # A batch norm's statistics are by-products, which go on to its moving averages.
        unused = ~flow.consumed | (self.body.has_op(kinds.BATCH_NORM) & ~flow.mask(flow.sources[flow.ports <= 0]))
        first = self.first_input
        wraps = self.body.has_op({"Identity"}) & self.body.has_op(kinds.BRANCH | kinds.WHILE)[first]
        going_on = self.flow.mask(first[wraps & ~unused])
        return unused & ~(wraps & going_on[first])

    @cached_property
    def signature_outputs(self) -> Mask:
        signatures = self._model.meta.signature_def.items()
        served = (each for key, each in signatures if not key.startswith("__") and "supervised" not in each.method_name)
        return self.nodes_named(output.name for signature in served for output in signature.outputs.values())

    @cached_property
    def saver(self) -> Mask:
        saver_def = self._model.meta.saver_def
        seeds = self.body.has_op(kinds.SAVE | kinds.RESTORE) | self._checkpoint_calls()
        steps = self.flow.downstream(seeds, self.body.has_op(_RESTORE_STEPS))
        return steps | self.nodes_named([saver_def.save_tensor_name, saver_def.restore_op_name])

    def _checkpoint_calls(self) -> Mask:
        """The calls that save or restore. They take the file's name first, which rules out most others cheaply."""
        calls = self.body.has_op(kinds.CALL) & self.body.has_op(kinds.PLACEHOLDER)[self.first_input]
        return self.flow.mask(call for call in members(calls) if self._uses_checkpoint(call))

    def _uses_checkpoint(self, call: int) -> bool:
        functions = self._model.functions
        callee = self.body.callees(call).get("f", "")
        if callee not in functions or self.body.output_dtypes(int(self.first_input[call])) != ["string"]:
            return False
        return bool(functions[callee].has_op(kinds.SAVE | kinds.RESTORE).any())

    @cached_property
    def initializers(self) -> Mask:
        """A variable's first assignment, the checks that it has happened, and the set-up of tables."""
        assigns = np.flatnonzero(self.body.has_op(kinds.ASSIGN) & ~self.saver)
        assigns = assigns[self.body.has_op(kinds.VARIABLE)[self.first_input[assigns]]]
        _, first = np.unique(self.first_input[assigns], return_index=True)
        found = self.flow.mask(assigns[first]) | self.body.has_op(kinds.INITIALIZED_CHECK)
        found |= self.body.has_op(kinds.TABLE_FILL) | self.collected(*_INIT_KEYS) | self._set_up_calls()
        return found & ~self.saver

    def _set_up_calls(self) -> Mask:
        """Calls that take no data and are run only for their effect."""
        calls = self.body.has_op(kinds.CALL)
        if self.body.function is not None or not calls.any():
            return self.flow.mask()
        values = self.flow.among(~self.flow.mask(), data_only=True)
        fed = values.downstream(self.body.has_op(kinds.REQUIRED_PLACEHOLDER))
        return calls & self.flow.consumed & ~values.consumed & ~fed

    @cached_property
    def gradients(self) -> Mask:
        """The backward pass. Its customary scope counts only where some op bears it out."""
        certain = self.body.has_op(kinds.GRADIENT)
        hinted = self.flow.named(words.GRADIENT_NAME, ~self.variables & ~self.summaries)
        if not hinted.any() and (certain.any() or self.applies.any()):
            return certain | self._seeded()
        hinted &= ~self._accumulators(hinted)
        if (hinted & certain).any() or self.applies.any() or self.flow.named(words.DERIVATIVE_NAME, hinted).any():
            # A network that was built inside a scope of that name reads its variables there.
            return certain | (hinted & ~self._misnamed(hinted))
        return certain

    def _seeded(self) -> Mask:
        """The backward passes of a graph that lacks that scope.

        TensorFlow writes each in one go. It starts by filling a scalar with 1, and ends before the optimizer's state.
        """
        body, found = self.body, self.flow.mask()
        ends = np.append(np.flatnonzero(self.variables | self.applies | self.feeds), len(body))
        for seed in filter(self._is_scalar_fill, body.nodes_with_op({"Fill"})):
            written = self.flow.mask(np.arange(seed, ends[np.searchsorted(ends, seed)]))
            following = members(self.flow.downstream(self.flow.mask([seed]), written))
            found[seed : following[-1] + 1] = True
        return found

    def _is_scalar_fill(self, node: int) -> bool:
        dims = self.body.node_def(self.first_input[node]).attr.get("value")
        return dims is not None and [dim.size for dim in dims.tensor.tensor_shape.dim] == [0]

    def _accumulators(self, hinted: Mask) -> Mask:
        """The empty lists that the backward pass adds to a forward loop, to keep each iteration's values."""
        loops = self.body.has_op(kinds.BRANCH | kinds.WHILE) & ~hinted
        lists = self.body.has_op({"EmptyTensorList"}) & hinted & self.flow.producers(loops)
        return self.flow.upstream(lists, hinted)

    def _misnamed(self, hinted: Mask) -> Mask:
        readers = self.flow.consumers(self.flow.consumers(self.variables) | self.variables)
        reads_outside = readers & ~hinted & ~self.applies & ~self.writes & ~self.saver & ~self.body.has_op(kinds.READ)
        if (reads_outside & ~self.initializers).any() or not self.variables.any():
            return self.flow.mask()
        return hinted & ~self.flow.named(words.DERIVATIVE_NAME, hinted)

    @cached_property
    def training(self) -> Mask:
        """The gradients and all that waits for them."""
        return self.flow.downstream(self.gradients | self.applies) & ~self.saver
