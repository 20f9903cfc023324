"""Writes a checked run as a GraphDef that holds its nodes and nothing else."""

import hashlib
import os
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from graphwidget.build import NodeBuilder, Output
from graphwidget.engines.tensorflow.asset_guard import add_asset_guard
from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.runtime.assets import find_asset
from graphwidget.runtime.dataflow import Facts, analyse, frame_name
from graphwidget.runtime.feeds import fed_dtype
from graphwidget.runtime.pruning import FEED, INLINED_CALL, Task
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.runtime.state import ResourceKey, resource_key
from graphwidget.schema import protos

_CLEARED_ATTRS = frozenset({"config", "config_proto", "executor_type", "output_stream", "allowed_devices"})


@dataclass(frozen=True)
class Access:
    """The nodes through which the parent sets and gets one variable."""

    instance: BodyInstance
    node: int
    name: str
    feed: int | None = None
    """For a resource variable that the run feeds, its position among the feeds."""


@dataclass
class Exported:
    graph_def: protos.GraphDef
    names: dict[Task, str] = field(default_factory=dict)
    variables: dict[ResourceKey, Access] = field(default_factory=dict)


@dataclass
class Exporter:
    """One for each child process."""

    model: Model
    seed: int | None
    container: str
    """Holds this session's resources apart from all others on a cluster."""
    keeps_devices: bool
    copies: Counter[str] = field(default_factory=Counter)
    """How often each random node has been exported. Every copy needs a stream of its own."""

    def export(self, requirements: RunRequirements) -> Exported:
        facts = analyse(requirements.pruned)
        exported = Exported(protos.GraphDef(versions={"producer": self.model.graph_def.versions.producer}))
        exported.names = {task: f"node_{number}" for number, task in enumerate(facts)}
        builder = NodeBuilder(exported.graph_def)
        for position, (element, task) in enumerate(requirements.pruned.feeds):
            if element.op == "VarHandleOp":
                key = ("fed", element.path)
                self._variable(builder, element.instance, element.node, key, exported.names[task])
                self._add_access(builder, exported, key, element.instance, element.node, position)
            else:
                _placeholder(builder, exported.names[task], fed_dtype(element))
        for task, own in facts.items():
            if task.op != FEED:
                self._add_task(builder, task, own, exported.names)
        for task in requirements.all_tasks:
            if task.op in kinds.VARIABLE:
                self._add_access(builder, exported, resource_key(task.instance, task.node), task.instance, task.node)
        exported.graph_def.library.function.extend(
            self._function(each.body, tasks) for each, tasks in requirements.functions
        )
        return exported

    def _add_task(self, builder: NodeBuilder, task: Task, facts: Facts, names: dict[Task, str]) -> None:
        name, after = names[task], [names[each] for each in task.controls]
        inputs = [f"{names[source]}:{port}" for source, port in task.inputs]
        tensors = [Output(each, dtype or "float32") for each, dtype in zip(inputs, facts.dtypes, strict=False)]
        is_open_loop = task.op in kinds.ENTER | kinds.EXIT and facts.frame == facts.output_frame
        if task.op in kinds.RESTORE:  # it gives what the parent reads for it
            values = [_placeholder(builder, f"{name}/value_{port}", dtype) for port, dtype in enumerate(facts.dtypes)]
            builder.add("IdentityN", [values], name=name)
        elif task.op == INLINED_CALL:
            builder.add("IdentityN" if tensors else "NoOp", [tensors] if tensors else [], name=name, after=after)
        elif task.op in kinds.ARGUMENT | kinds.RESULT or is_open_loop:
            builder.add("RefIdentity" if task.op.startswith("Ref") else "Identity", tensors, name=name, after=after)
        else:
            self._tell_apart(self._copy(builder, task, name, [*inputs, *(f"^{each}" for each in after)], facts), task)

    def _tell_apart(self, node: protos.NodeDef, task: Task) -> None:
        if task.op in kinds.ENTER:
            node.attr["frame_name"].s = _digest(frame_name(task))
        if "seed2" in node.attr and (node.attr["seed"].i or node.attr["seed2"].i):
            node.attr["seed2"].i ^= self.copies[task.path] << 32
            self.copies[task.path] += 1

    def _copy(
        self, builder: NodeBuilder, task: Task, name: str, inputs: list[str], facts: Facts | None = None
    ) -> protos.NodeDef:
        """Only the attrs that the op declares are kept; the rest are hints, which can be stale or name other code."""
        body = task.instance.body
        op_def = body.op_defs.current(task.op)
        attrs = body.current_attrs(task.node) if facts is None or facts.attrs is None else facts.attrs
        declared = [attr for attr in op_def.attrs if attr not in _CLEARED_ATTRS] if op_def else []
        kept = {attr: value for attr in declared if (value := attrs.proto(attr)) is not None}
        if task.op in kinds.TABLE_FROM_FILE and len(inputs) > 1:
            inputs[1] = add_asset_guard(builder, self.model, Output(inputs[1], "string")).name
        node = builder.copy(name, task.op, inputs, kept, body.node_def(task.node).device if self.keeps_devices else "")
        if "vocab_file" in node.attr and (file := node.attr["vocab_file"]).s:
            file.s = os.fsencode(find_asset(self.model, file.s))
        if "container" in node.attr and "shared_name" in node.attr:
            node.attr["container"].s = self.container.encode()
            node.attr["shared_name"].s = _digest(resource_key(task.instance, task.node))
        if "seed2" in node.attr and self.seed is not None and not (node.attr["seed"].i or node.attr["seed2"].i):
            node.attr["seed"].i = int(np.random.SeedSequence(self.seed % 2**64).generate_state(1)[0]) + 1
            node.attr["seed2"].i = zlib.crc32(f"{body.label}/{body.names[task.node]}".encode())
        return node

    def _function(self, body: Body, tasks: Iterable[Task]) -> protos.FunctionDef:
        source = body.function
        assert source is not None
        if body.renamed:
            raise RunError(f"Two nodes of {body.label} have the same name, so TensorFlow cannot run it.")
        function = protos.FunctionDef(signature=source.signature, ret=source.ret, control_ret=source.control_ret)
        builder = NodeBuilder(function, reserved=body.names)
        for task in sorted(tasks, key=lambda task: task.node):
            if task.node < body.size:
                self._copy(builder, task, body.names[task.node], body.node_def(task.node).input[:])
        return function

    def _variable(
        self, builder: NodeBuilder, instance: BodyInstance, node: int, key: ResourceKey, name: str
    ) -> protos.NodeDef:
        variable = self._copy(builder, Task(instance, node, instance.body.ops[node]), name, [])
        variable.attr["shared_name"].s = _digest(key)
        return variable

    def _add_access(
        self,
        builder: NodeBuilder,
        exported: Exported,
        key: ResourceKey,
        instance: BodyInstance,
        node: int,
        feed: int | None = None,
    ) -> None:
        if key in exported.variables:
            return
        name, dtype = f"variable_{len(exported.variables)}", instance.body.attrs(node)["dtype"]
        exported.variables[key] = Access(instance, node, name, feed)
        variable = self._variable(builder, instance, node, key, name)
        add, value = partial(builder.add, device=variable.device), _placeholder(builder, f"{name}/value", dtype)
        if variable.op == "VarHandleOp":
            handle = Output(name, "resource")
            add("AssignVariableOp", [handle, value], name=f"{name}/set")
            add("ReadVariableOp", [handle], {"dtype": dtype}, name=f"{name}/get")
            add("VarIsInitializedOp", [handle], name=f"{name}/check")
        else:
            reference = Output(name, dtype)
            add("Assign", [reference, value], {"validate_shape": False}, name=f"{name}/set")
            add("Identity", [reference], name=f"{name}/get")
            add("IsVariableInitialized", [reference], name=f"{name}/check")


def _placeholder(builder: NodeBuilder, name: str, dtype: str | None) -> Output:
    return builder.add("Placeholder", attrs={"dtype": dtype or "float32", "shape": None}, name=name)[0]


def _digest(key: object) -> bytes:
    """A name that TensorFlow accepts, whatever the original holds."""
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32].encode()
