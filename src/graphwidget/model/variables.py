"""A graph's variables, and where the checkpoint keeps their values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import Body, split_port
from graphwidget.model.collections import VARIABLE_KEYS, decode_collection
from graphwidget.model.dtypes import Array, dtype_name
from graphwidget.model.object_graph import VALUE_SUFFIX, keys_by_variable_name, slot_owner_key, trainable_keys
from graphwidget.model.restores import restore_sources
from graphwidget.model.tensors import Shape, shape_text
from graphwidget.model.training import Structure
from graphwidget.model.weights import BoundWeights, MemoryWeights, NoWeights, Region, Source, Weights
from graphwidget.schema import protos


@dataclass(frozen=True)
class Variable:
    name: str
    node: int = field(repr=False)
    dtype: str | None
    shape: Shape
    trainable: bool
    slice_info: protos.SaveSliceInfoDef | None
    """Set if this is one part of a partitioned variable."""
    initializer: int | None = field(repr=False)
    """The node that assigns the initial value."""
    slot_of: str | None
    """For an optimizer's slot, the variable that it belongs to."""
    key: str | None
    """Its key in the checkpoint; None if the checkpoint has no usable value for it."""
    problem: str | None
    """Why the checkpoint's value cannot be used. None without a checkpoint, and for what is never saved."""
    _weights: Weights = field(repr=False, compare=False)
    _source: Source | None = field(default=None, repr=False)
    """Where the value is, or ought to be."""

    @property
    def value(self) -> Array:
        """The checkpoint's value, read anew."""
        if self.key is None or self._source is None:
            if isinstance(self._weights, NoWeights):
                raise GraphError(f'No checkpoint is loaded, so "{self.name}" has no stored value. Pass `checkpoint=`.')
            raise GraphError(self.problem or f'"{self.name}" is not saved in checkpoints. Run it to get its value.')
        value = self._weights.read(self.key, self._source.region)
        is_reshaped = self._source.reshaped and self.shape is not None and None not in self.shape
        return value.reshape([size or 0 for size in self.shape or ()]) if is_reshaped else value


def find_variables(
    body: Body, graph_def: protos.GraphDef, meta_graph: protos.MetaGraphDef, weights: Weights
) -> dict[str, Variable]:
    if not (nodes := body.nodes_with_op(kinds.VARIABLE)):
        return {}
    requirements = _VariableFinder(body, graph_def, meta_graph, weights, nodes)
    return {body.names[node]: requirements.variable(node) for node in nodes}


def source_of(variable: Variable) -> Source | None:
    """Where the value is or ought to be, even if it cannot be used. Not a field, since users hold variables."""
    return variable._source  # noqa: SLF001


def partitions(variables: Iterable[Variable]) -> dict[str, list[tuple[Variable, Region]]]:
    """The parts of each partitioned variable, by its full name."""
    found: dict[str, list[tuple[Variable, Region]]] = {}
    for variable in variables:
        if (part := variable.slice_info) is not None:
            found.setdefault(part.full_name, []).append(
                (variable, Region(tuple(part.var_offset), tuple(part.var_shape)))
            )
    return found


def rebind_weights(weights: Weights, variables: dict[str, Variable]) -> Weights:
    """The same weights for a graph that has these variables under these names."""
    if isinstance(weights, NoWeights):
        return weights
    sources = {name: source for name, each in variables.items() if (source := source_of(each))}
    unstored = {name for name, each in variables.items() if each.key is None and each.problem is None}
    return BoundWeights(weights, sources, unstored)


def _collected(body: Body, meta_graph: protos.MetaGraphDef, key: str) -> dict[int, protos.VariableDef]:
    """A collection's variables by node. Some files list only their names."""
    stored = meta_graph.collection_def.get(key)
    found = {}
    for item in [] if stored is None else decode_collection(key, stored):
        described = protos.VariableDef(variable_name=item) if isinstance(item, str) else item
        if isinstance(described, protos.VariableDef):
            found[body.index.get(split_port(described.variable_name)[0], -1)] = described
    return found


class _VariableFinder:
    def __init__(
        self,
        body: Body,
        graph_def: protos.GraphDef,
        meta_graph: protos.MetaGraphDef,
        weights: Weights,
        nodes: list[int],
    ) -> None:
        self._body, self._meta_graph, self._weights = body, meta_graph, weights
        self._shapes = {node: body.declared_shape(node) for node in nodes}
        self._structure = Structure(body, self._shapes)
        self._restores = restore_sources(body, graph_def, meta_graph.saver_def)
        self._restored_keys = {source.key for sources in self._restores.values() for source in sources}
        self._collections = {key: _collected(body, meta_graph, key) for key in VARIABLE_KEYS}
        self._described: dict[int, protos.VariableDef] = {}
        for collection in self._collections.values():
            self._described |= {node: each for node, each in collection.items() if each.initializer_name}
        self._sources = {node: self._choose_source(node) for node in nodes}
        self._keys = {node: source.key for node, source in self._sources.items() if source}

    def variable(self, node: int) -> Variable:
        body, source = self._body, self._sources[node]
        dtype, shape = _declared_dtype(body, node), self._shapes[node]
        key = problem = None
        if source is not None and source.key in self._weights.entries:
            if shape == () and body.ops[node] == "Variable":  # this op cannot tell a scalar from an unknown shape
                shape = source.region.shape if source.region else self._weights.entries[source.key].shape
            problem = _mismatch(body.names[node], dtype, shape, source, self._weights)
            problem = problem or self._weights.fault(source.key, source.region)
            key = None if problem else source.key
        elif not isinstance(self._weights, NoWeights) and self._should_be_saved(node):
            under = f' under "{source.key}"' if source and source.key != body.names[node] else ""
            problem = f'{self._weights.label} has no value for "{body.names[node]}"{under}.'
        return Variable(
            name=body.names[node],
            node=node,
            dtype=dtype,
            shape=shape,
            trainable=node in self._trainable,
            slice_info=self._slice_info(node),
            initializer=self._initializer(node),
            slot_of=body.names[self._slots[node]] if node in self._slots else None,
            key=key,
            problem=problem,
            _weights=self._weights,
            _source=source,
        )

    def _choose_source(self, node: int) -> Source | None:
        """The first candidate that is stored; failing that, what the restore ops ask for."""
        name, entries = self._body.names[node], self._weights.entries
        if isinstance(self._weights, BoundWeights):
            return self._weights.sources.get(name)
        if isinstance(self._weights, MemoryWeights):
            return Source(name)
        restores = self._restores.get(node, [])
        for source in restores:
            if source.key in entries:
                return source
        for source in self._sources_by_name(node) if entries else ():
            # A key that restores another variable is not this one's, whatever it is called.
            if source.key in entries and source.key not in self._restored_keys:
                return source
        if name in self._object_keys:
            return Source(self._object_keys[name])
        return restores[0] if restores else None

    def _sources_by_name(self, node: int) -> list[Source]:
        names = [self._body.names[node], _shared_name(self._body, node)]
        sources = [Source(name) for name in names if name]
        if (part := self._declared_slice(node)) is not None:
            region = Region(tuple(part.var_offset), tuple(part.var_shape))
            sources.insert(0, Source(part.full_name, tuple(part.full_shape), region))
        return sources

    @cached_property
    def _object_keys(self) -> dict[str, str]:
        """The last resort, since it reads from the data file."""
        unclaimed = {key for key in self._weights.entries if key.endswith(VALUE_SUFFIX)} - self._restored_keys
        by_name = keys_by_variable_name(self._weights) if unclaimed else {}
        return {name: key for name, key in by_name.items() if key in unclaimed}

    def _should_be_saved(self, node: int) -> bool:
        """Local variables, and those that hold a TF2 model's asset paths, are not."""
        if isinstance(self._weights, BoundWeights) and self._body.names[node] in self._weights.unstored:
            return False
        if node in self._restores or node in self._trainable:
            return True
        if self._described or self._collections["variables"]:
            return node in self._collections["variables"]
        return not self._restores

    def _declared_slice(self, node: int) -> protos.SaveSliceInfoDef | None:
        described = self._described.get(node)
        return described.save_slice_info_def if described and described.HasField("save_slice_info_def") else None

    def _slice_info(self, node: int) -> protos.SaveSliceInfoDef | None:
        declared, source = self._declared_slice(node), self._sources[node]
        if declared is not None or source is None or source.region is None:
            return declared
        offset, shape = source.region.offset, source.region.shape
        return protos.SaveSliceInfoDef(
            full_name=source.key, full_shape=source.full_shape, var_offset=offset, var_shape=shape
        )

    def _initializer(self, node: int) -> int | None:
        described = self._described.get(node)
        named = self._body.index.get(split_port(described.initializer_name)[0]) if described else None
        return self._structure.initializer(node) if named is None else named

    @cached_property
    def _declared_trainable(self) -> set[int] | None:
        """None if the file does not say."""
        if self._collections["trainable_variables"]:
            return set(self._collections["trainable_variables"])
        if any(self._collections.values()):
            return {node for node, described in self._described.items() if described.trainable}
        if self._meta_graph.object_graph_def.nodes:
            keys = {node: sources[0].key for node, sources in self._restores.items()} or self._keys
            trainable = trainable_keys(self._meta_graph.object_graph_def, list(keys.values()))
            return {node for node, key in keys.items() if key in trainable}
        return None

    @cached_property
    def _trainable(self) -> set[int]:
        declared = self._declared_trainable
        return self._structure.trained(self._slots) if declared is None else declared

    @cached_property
    def _slots(self) -> dict[int, int]:
        """The owner of each slot."""
        slots = self._structure.applied_slots()
        by_key = {key: node for node, key in self._keys.items()}
        for node, key in self._keys.items():
            if (owner_key := slot_owner_key(key)) in by_key:
                slots[node] = by_key[owner_key]
        settled = {*slots, *slots.values(), *(self._declared_trainable or ())}
        optimizer_state = {node for node, key in self._keys.items() if key.startswith("optimizer/")}
        return slots | self._structure.named_slots(self._shapes.keys() - settled, optimizer_state)


def _declared_dtype(body: Body, node: int) -> str | None:
    attr = body.attrs(node).proto("dtype")
    return dtype_name(attr.type) if attr is not None and attr.HasField("type") else None


def _shared_name(body: Body, node: int) -> str:
    attr = body.attrs(node).proto("shared_name")
    return "" if attr is None else attr.s.decode(errors="backslashreplace")


def _mismatch(name: str, dtype: str | None, shape: Shape, source: Source, weights: Weights) -> str | None:
    stored = weights.entries[source.key]
    place = weights.label if source.key == name else f'{weights.label} (as "{source.key}")'
    # Arrays in memory hold quantized types as plain integers.
    if dtype not in (None, stored.dtype) and not (isinstance(weights, MemoryWeights) and dtype == f"q{stored.dtype}"):
        return f'"{name}" is {dtype} in the graph but {stored.dtype} in {place}.'
    if source.region is not None and source.full_shape != stored.shape:
        whole = shape_text(source.full_shape)
        return f'"{name}" is a part of the shape {whole} in the graph, but {place} holds {shape_text(stored.shape)}.'
    held = source.region.shape if source.region else stored.shape
    if not _can_hold(shape, held, source.reshaped):
        return f'"{name}" has the shape {shape_text(shape)} in the graph but {shape_text(held)} in {place}.'
    return None


def _can_hold(declared: Shape, stored: tuple[int, ...], reshaped: bool) -> bool:
    if declared is None:
        return True
    if reshaped and None not in declared:
        return math.prod(size or 0 for size in declared) == math.prod(stored)
    return len(declared) == len(stored) and all(
        size in (None, held) for size, held in zip(declared, stored, strict=True)
    )
