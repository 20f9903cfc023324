"""What a session keeps from run to run: variables, other resources and random streams."""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.object_graph import OBJECT_GRAPH_KEY
from graphwidget.model.paths import BodyInstance
from graphwidget.model.variables import Variable
from graphwidget.ops.state.cell import Cell, Journal
from graphwidget.runtime.start_values import RunOnce, StartValues

T = TypeVar("T")
ResourceKey = tuple[str | bytes, ...]

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's shared_name for a resource that is never shared
_SEED_MASK = 2**64 - 1


def resource_key(instance: BodyInstance, node: int) -> ResourceKey:
    """Nodes with equal keys stand for the same variable, table or queue."""
    body, attrs = instance.body, instance.body.attrs(node)
    kind = "reference" if body.ops[node] in kinds.REF_VARIABLE else body.ops[node].removesuffix("V2")
    shared_name = attrs.get("shared_name")
    if shared_name == _ANONYMOUS:
        return (kind, instance.path(node))
    if shared_name or kind in ("reference", "VarHandleOp") or attrs.get("use_node_name_sharing"):
        return (kind, attrs.get("container") or "", shared_name or body.names[node])
    return (kind, instance.path(node))


def variables_by_key(model: Model) -> dict[ResourceKey, Variable]:
    """Of several nodes for one variable, the one that has a stored value or an initializer."""
    instance = BodyInstance(model.body)
    ranked = sorted(model.variables.values(), key=lambda each: (each.key is not None, each.initializer is not None))
    return {resource_key(instance, variable.node): variable for variable in ranked}


def initializer_nodes(model: Model) -> frozenset[int]:
    return frozenset(each.initializer for each in model.variables.values() if each.initializer is not None)


class State:
    def __init__(self, model: Model, seed: int | None, run_once: RunOnce) -> None:
        self._model = model
        self._start_values = StartValues(model, self._holder, run_once)
        self._seed = seed
        self._entropy = int(np.random.default_rng().integers(2**63)) if seed is None else seed & _SEED_MASK
        self._resources: dict[ResourceKey, Any] = {}
        self._streams: dict[str, np.random.Generator] = {}
        self.journal = Journal()

    @property
    def initialized(self) -> list[str]:
        """The variables whose initializers were run because something read them."""
        return list(self._start_values.values)

    def resource(self, instance: BodyInstance, node: int, create: Callable[[], T]) -> T:
        key = resource_key(instance, node)
        if key not in self._resources:
            self._resources[key] = create()
        found: T = self._resources[key]
        return found

    def variable(self, instance: BodyInstance, node: int) -> Cell:
        if instance.body.function is not None and instance.body.attrs(node).get("shared_name") == _ANONYMOUS:
            return self._new_cell(instance, node)
        return self.resource(instance, node, lambda: self._new_cell(instance, node))

    def held_variables(self) -> dict[str, Array]:
        """Those of the main graph that have been read or written. The arrays are never changed, and must not be."""
        known = self._model.derive(variables_by_key)
        cells = [(known[key].name, cell.value) for key, cell in list(self._resources.items()) if key in known]
        return {name: value for name, value in cells if value is not None}

    def bookmark(self) -> Callable[[], None]:
        """Gives a function that returns the variables and the random streams, but nothing else, to how they are now."""
        cells = {cell: (cell.value, cell.load) for cell in self._cells()}
        streams = [(path, stream, stream.bit_generator.state) for path, stream in self._streams.items()]

        def go_back() -> None:
            for cell in self._cells():
                cell.value, cell.load = cells.get(cell, (None, cell.load))
            self._streams = {path: stream for path, stream, _ in streams}
            for _, stream, position in streams:
                stream.bit_generator.state = position

        return go_back

    def _cells(self) -> list[Cell]:
        return [each for each in self._resources.values() if type(each) is Cell]

    def _new_cell(self, instance: BodyInstance, node: int) -> Cell:
        cell = Cell(instance.path(node), instance.body.required_shape(node), self.journal)
        cell.is_resource = instance.body.ops[node] not in kinds.REF_VARIABLE
        variable = self._model.derive(variables_by_key).get(resource_key(instance, node))
        if variable is not None:
            cell.name, cell.problem = variable.name, variable.problem
            if variable.key is not None or variable.initializer is not None:
                cell.load = lambda cell: self._load(cell, variable)
        return cell

    def _holder(self, node: int) -> tuple[Variable, Cell]:
        main = BodyInstance(self._model.body)
        return self._model.derive(variables_by_key)[resource_key(main, node)], self.variable(main, node)

    def _load(self, cell: Cell, variable: Variable) -> None:
        if variable.key is not None:
            cell.value = variable.value
            return
        weights = self._model.weights
        if variable.problem and OBJECT_GRAPH_KEY in weights.entries and not weights.fault(OBJECT_GRAPH_KEY):
            weights.read(OBJECT_GRAPH_KEY)  # raises if the variable lacks a key only because these names have gone
        entries, self.journal.entries = self.journal.entries, None
        try:
            cell.value = self._start_values.of(variable)
        finally:
            self.journal.entries = entries

    def random(self, instance: BodyInstance, node: int) -> "np.random.Generator":
        """As in TensorFlow, a node with seeds of its own gives the same stream in every session."""
        path = instance.path(node)
        if path not in self._streams:
            attrs = instance.body.attrs(node)
            own = [int(attrs.get(name) or 0) & _SEED_MASK for name in ("seed", "seed2")]
            if not any(own):
                entropy = [self._entropy, zlib.crc32(path.encode()), node]
            else:
                entropy = own if self._seed is None else [*own, self._entropy]
            self._streams[path] = np.random.default_rng(entropy)
        return self._streams[path]
