"""All that a builder holds: its nodes, the model that it started from, its variables' values and its collections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from graphwidget.analysis.shapes import dtype_of
from graphwidget.analysis.shapes.inference import Inference
from graphwidget.api.building.values import Block, Value, VariableFacts, Written
from graphwidget.api.building.writer import Writer
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.dtypes import Array
from graphwidget.model.model import BUILT, Model, Origin
from graphwidget.model.paths import BodyInstance, find_node
from graphwidget.rewrite.gradients import drop_stored_shapes
from graphwidget.rewrite.gradients.derived import with_calls_opened
from graphwidget.rewrite.gradients.frames import Frames
from graphwidget.schema import protos

LABEL = "the built graph"
_PRODUCER = 1087
_KEPT_BY_VARIABLE = ("variables", "trainable_variables")


class Contents:
    def __init__(self, base: Model | None) -> None:
        self.base = base or Model(protos.GraphDef(versions={"producer": _PRODUCER}), Origin(LABEL, BUILT))
        graph_def = protos.GraphDef()
        graph_def.CopyFrom(self.base.graph_def)
        drop_stored_shapes(graph_def)
        self.writer = Writer(graph_def)
        for key in self.base.weights.entries:  # a new variable is stored under its name
            self.writer.tracer.builder.names.reserve(key)
        self.declared: dict[str, protos.VariableDef] = {}
        """The new variables."""
        self.arrays: dict[str, Array] = {}
        """The values of those that were given one."""
        self.collected: dict[int, tuple[str, Any]] = {}
        """Each item with its collection's key, by its number."""

    def add_to_collection(self, key: str, item: Any) -> None:
        if not isinstance(key, str):
            raise GraphError(f"The key of a collection is a string, and comes first. It got {type(key).__name__}.")
        if key in _KEPT_BY_VARIABLE:
            raise GraphError(f'The collection "{key}" is kept by `variable`: see its option `trainable`.')
        item = item.encode() if isinstance(item, str) else item.item() if isinstance(item, np.generic) else item
        earlier = (each for other, each in self.collected.values() if other == key)
        first = next(chain(earlier, self._inherited_items(key)), item)
        if _kind(item) is None or _kind(first) != _kind(item):
            raise GraphError(
                f'The collection "{key}" cannot take this {_kind(item) or type(item).__name__}. '
                "A collection holds one of these: nodes and tensors, strings, whole numbers, or floats."
            )
        self.writer.remember(self.collected, len(self.collected), (key, item))

    def collection(self, key: str) -> list[Any]:
        if key in _KEPT_BY_VARIABLE:
            everything = (self.find(name)[0].outputs[0] for name in self.variable_names())
            return list(everything) if key == "variables" else self.trainable()
        return [*self._inherited_items(key), *(each for other, each in self.collected.values() if other == key)]

    def _inherited_items(self, key: str) -> Iterator[Any]:
        for item in self.base.collection(key):
            item = item.variable_name if isinstance(item, protos.VariableDef) else item
            if not isinstance(item, str):
                yield item
            elif split_port(item)[0] in self.writer.nodes:
                written, port = self.find(item)
                yield written if port is None else written.outputs[port]

    def variable_names(self) -> list[str]:
        return [*self.base.variables, *self.declared]

    def current(self) -> Model:
        """The nodes so far. It holds only until the next is added."""
        return Model(self.writer.graph_def, Origin(LABEL, BUILT), pinned_shapes=self.base.pinned_shapes)

    def trainable_names(self) -> list[str]:
        names = [name for name, each in self.base.variables.items() if each.trainable]
        return names + [name for name, each in self.declared.items() if each.trainable]

    def trainable(self) -> list[Value]:
        return [self.find(name)[0].outputs[0] for name in self.trainable_names()]

    def find(self, path: str) -> tuple[Written, int | None]:
        """The node and the port that a name gives. A path into a call has the call written out."""
        name, port = split_port(path)
        if (written := self.writer.nodes.get(name)) and (port is None or port < len(written.outputs)):
            return written, port
        model = self.base if name in self.base.body.index else self.current()
        instance, node, port = find_node(model, path)
        if instance.prefix:
            opened = self.open_calls([path])
            _, node, port = find_node(opened, path)
            return self.find(opened.body.names[node])[0], port
        return self.writer.nodes.get(model.body.names[node]) or self._adopt(model, node), port

    def open_calls(self, paths: Sequence[str]) -> Model:
        """Writes out those that the paths lead into, and those that no gradient could pass otherwise."""
        model, nodes = self.current(), self.writer.graph_def.node
        if (opened := with_calls_opened(model, paths)) is not model:
            with self.writer.rewriting():
                for old, new in zip(nodes, opened.graph_def.node, strict=False):
                    if old.op != new.op:
                        old.CopyFrom(new)
                nodes.extend(opened.graph_def.node[len(nodes) :])
        return opened

    def _adopt(self, model: Model, node: int) -> Written:
        body, main = model.body, BodyInstance(model.body)
        name, op = body.names[node], body.ops[node]
        frame = model.derive(_frames).of_outputs(node)
        loop = frame.name.removesuffix("/while_context").rstrip("/") if frame else None
        block = None if loop is None else Block(loop, None, True, lambda value: value)
        written = Written(name, op, block)
        shapes, op_def = model.derive(Inference).frame(main, [node]), body.op_def(node)
        is_ref = bool(op_def and op_def.output_arg and op_def.output_arg[0].is_ref)
        for port in range(len(body.output_dtypes(node))):
            if (dtype := dtype_of(model, main, node, port)) is None:
                raise GraphError(f'Cannot build on "{name}", since the dtype that its op {op} gives is not known.')
            spelled = f"{name}:{port}" if port else name
            written.outputs.append(Value(spelled, dtype, written, shapes.known((node, port)), is_ref))
        self.writer.remember(self.writer.nodes, name, written)
        if op in kinds.VARIABLE and (variable := self.base.variables.get(name)):
            facts = VariableFacts(str(variable.dtype), variable.shape, variable.trainable, None)
            if is_ref and (snapshot := self._snapshots.get(name)):
                facts = replace(facts, snapshot=self.find(snapshot)[0].outputs[0])
            self.writer.remember(self.writer.variables, written.outputs[0], facts)
        return written

    @cached_property
    def _snapshots(self) -> dict[str, str]:
        body = self.base.body
        described = (each for each in self.base.collection("variables") if isinstance(each, protos.VariableDef))
        pairs = ((split_port(each.variable_name)[0], split_port(each.snapshot_name)[0]) for each in described)
        return {name: snapshot for name, snapshot in pairs if snapshot in body.index}


def _frames(model: Model) -> Frames:
    return Frames(model.body)


def _kind(item: Any) -> str | None:
    kinds_by_type = {Value: "node", Written: "node", bytes: "string", int: "whole number", float: "float"}
    return kinds_by_type.get(type(item))
