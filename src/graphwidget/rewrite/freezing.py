"""Turns a GraphDef's variables into constants, in place."""

import math
from collections.abc import Collection, Mapping
from copy import deepcopy
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from graphwidget.analysis.problems.references import false_references, ops_taking_references
from graphwidget.build import UniqueNames
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array, dtype_name, dtype_number, dtype_of, numpy_dtype
from graphwidget.model.library import all_nodes, copy_used_functions
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.variables import Variable
from graphwidget.rewrite.accesses import FrozenVariable
from graphwidget.rewrite.cautions import some_names
from graphwidget.rewrite.edits import Editor
from graphwidget.rewrite.rewiring import FrozenFunction, Request, Rewiring, Steps, set_listed_shapes
from graphwidget.rewrite.tables import Evaluator
from graphwidget.runtime.setup import setup_nodes
from graphwidget.runtime.state import resource_key, variables_by_key
from graphwidget.schema import protos

_MAX_FROZEN_BYTES = 2**31 - 1  # protobuf's limit on a message
_SPARE_FACTOR = 16  # once some variables stay outside the graph, most do, since each pass may copy the rest
# These tie a function to others with its old signature, which TensorFlow may swap in.
_TWIN_ATTRS = ("api_implements", "api_preferred_device", "backward_function_name", "forward_function_name")


class Frozen(NamedTuple):
    lost_state: set[str]
    """The variables that carried something from run to run."""
    outside: dict[str, Array]
    """By node, the values that did not fit in the GraphDef. Each is a variable that is only read."""


def freeze_variables(
    model: Model,
    graph_def: protos.GraphDef,
    outputs: Collection[str],
    values: Mapping[str, Array] | None,
    evaluator: Evaluator,
    must_fit: bool = True,
) -> Frozen:
    """`graph_def` was cut from `model`, and keeps its names. Without `values`, a new session's are taken."""
    body = Body(model.origin.label, graph_def, model.op_defs, graph_def.versions.producer)
    holders = variables_by_key(model)  # several nodes can stand for one variable
    variables = {node: holders[resource_key(BodyInstance(body), node)] for node in body.nodes_with_op(kinds.VARIABLE)}
    too_large = _too_large(variables, must_fit)
    if values is None:
        _check_stored(model, variables.values())
    set_by_init_op = {holders[key].name for key in model.derive(setup_nodes) if key in holders}
    fetch = evaluator(model)
    editor, frozen, outside = Editor(body, graph_def), {}, {}
    for node, variable in variables.items():
        if values is not None:
            value = _session_value(variable, values)
        else:
            value = np.asarray(fetch([f"{variable.name}:0"])[0]) if variable.name in set_by_init_op else variable.value
        dtype = variable.dtype or dtype_of(value)
        frozen[node] = FrozenVariable(variable.name, dtype, value.shape, body.ops[node] == "VarHandleOp")
        if node in too_large:
            editor.change_op(node, "VariableV2", [], dtype=dtype, shape=value.shape)
            outside[body.names[node]] = value
        else:
            editor.replace_with_constant(node, value, dtype)
    frozen |= _badly_frozen(body)
    rewiring = Rewiring(body, editor, frozen)
    _Functions(model, graph_def).drive(rewiring.run())
    rewiring.accesses.check({body.index[name] for name in outputs})
    copy_used_functions(graph_def, graph_def.library)
    for node_def in all_nodes(graph_def):
        node_def.ClearField("device")  # the machines that it was trained on are not where it will run
    return Frozen({variable.name for variable in rewiring.accesses.carried}, outside)


def _badly_frozen(body: Body) -> dict[int, FrozenVariable]:
    """Constants that an earlier freeze left with a variable's users."""
    found = {}
    for user in body.nodes_with_op(ops_taking_references(body)):
        for node in false_references(body, user):
            if body.ops[node] in kinds.CONSTANT and (stored := body.attrs(node).proto("value")) is not None:
                shape = tuple(dim.size for dim in stored.tensor.tensor_shape.dim)
                found[node] = FrozenVariable(body.names[node], dtype_name(stored.tensor.dtype), shape, False)
    return found


def _too_large(variables: Mapping[int, Variable], must_fit: bool) -> set[int]:
    """None of them if they all fit, and otherwise the largest."""
    sizes = {
        node: math.prod(size or 0 for size in variable.shape) * numpy_dtype(variable.dtype).itemsize
        for node, variable in variables.items()
        if variable.shape and variable.dtype not in (None, "variant", "resource")
    }
    if (total := sum(sizes.values())) <= _MAX_FROZEN_BYTES:
        return set()
    if must_fit:
        raise GraphError(
            f"Cannot freeze {total / 2**30:.1f} GiB of variables, since a graph holds at most 2 GiB. "
            "Save it as ONNX, cut a smaller part, or use `subgraph` with `freeze=False`."
        )
    ascending = sorted(sizes, key=sizes.__getitem__)
    totals = zip(ascending, accumulate(sizes[node] for node in ascending), strict=True)
    return {node for node, so_far in totals if so_far > _MAX_FROZEN_BYTES // _SPARE_FACTOR}


def _check_stored(model: Model, variables: Collection[Variable]) -> None:
    if lacking := [variable for variable in variables if variable.key is None]:
        reason = lacking[0].problem or ("" if model.weights.entries else "No checkpoint is loaded.")
        raise GraphError(
            f"Cannot freeze without a stored value for {some_names([each.name for each in lacking])}. {reason}".rstrip()
            + " Load the graph with `checkpoint=`, or pass `session=` to freeze a session's values."
        )


def _session_value(variable: Variable, values: Mapping[str, Array]) -> Array:
    if variable.name not in values:
        raise GraphError(f'The session has no value for "{variable.name}". Pass a session of this graph that has one.')
    return values[variable.name]


class _Functions:
    """Adds to the library a copy of each function for each set of variables that it is called with."""

    def __init__(self, model: Model, graph_def: protos.GraphDef) -> None:
        self._model, self._graph_def = model, graph_def
        self._names = UniqueNames(model.functions)
        self._made: dict[Request, FrozenFunction | None] = {}

    def drive(self, steps: Steps) -> None:
        callers = [steps]
        requests: list[Request] = []
        while callers:
            answer = self._made[requests.pop()] if len(requests) == len(callers) else None
            try:
                request = next(callers[-1]) if answer is None else callers[-1].send(answer)
            except StopIteration:
                callers.pop()
                continue
            requests.append(request)
            if request not in self._made:
                self._made[request] = None
                callers.append(self._freeze(request))
            elif self._made[request] is None:
                raise GraphError(f'Cannot freeze the function "{request.function}", because it calls itself.')

    def _freeze(self, request: Request) -> Steps:
        original = self._model.functions[request.function]
        assert original.function is not None
        function = deepcopy(original.function)
        body = Body(original.label, function, self._model.op_defs, self._graph_def.versions.producer)
        arguments = dict(request.arguments)
        if max(arguments) >= len(body.arguments):
            raise GraphError(f"Cannot freeze {original.label}, because it is called with too many inputs.")
        rewiring = Rewiring(body, Editor(body, function), {body.arguments[at]: each for at, each in arguments.items()})
        yield from rewiring.run()
        results = enumerate(rewiring.aliases.get(body.edges.into(result)[0]) for result in body.results)
        returned = {position: alias.variable for position, alias in results if alias}
        _retype_signature(function, arguments, returned)
        name = function.signature.name = self._names.take(f"{request.function}_frozen")
        self._graph_def.library.function.append(function)
        reads = frozenset(rewiring.accesses.check(body.results))
        writes = frozenset(alias.variable for _, alias in rewiring.accesses.writes)
        self._made[request] = FrozenFunction(name, returned, reads, writes)


def _retype_signature(
    function: protos.FunctionDef, arguments: Mapping[int, FrozenVariable], results: Mapping[int, FrozenVariable]
) -> None:
    for args, variables in ((function.signature.input_arg, arguments), (function.signature.output_arg, results)):
        for position, variable in variables.items():
            args[position].CopyFrom(protos.OpDef.ArgDef(name=args[position].name, type=dtype_number(variable.dtype)))
    for position in arguments:
        function.resource_arg_unique_id.pop(position, None)
        if position in function.arg_attr:
            del function.arg_attr[position]
    if "_input_shapes" in function.attr:
        set_listed_shapes(function.attr["_input_shapes"], arguments)
    for name in _TWIN_ATTRS:
        if name in function.attr:
            del function.attr[name]
