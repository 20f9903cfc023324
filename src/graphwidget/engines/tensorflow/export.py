"""Writes a checked run as a GraphDef that holds its nodes and nothing else."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from graphwidget.engines.tensorflow.asset_guard import GUARD_NAME, asset_guard
from graphwidget.errors import RunError
from graphwidget.model.body import Body
from graphwidget.model.dtypes import dtype_number
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import encode_shape
from graphwidget.model.variables import VARIABLE_OPS
from graphwidget.ops.control.flow import ARGUMENT_OPS, ENTER_OPS, RESULT_OPS
from graphwidget.runtime.dataflow import Facts, analyse, frame_name
from graphwidget.runtime.feeds import fed_dtype
from graphwidget.runtime.pruning import FEED, INLINED_CALL, Task
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.runtime.setup import RESTORE_OPS
from graphwidget.runtime.state import ResourceKey, resource_key
from graphwidget.schema import protos

_FILE_READING_OPS = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")  # the name is their input 1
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
        nodes = exported.graph_def.node
        for position, (element, task) in enumerate(requirements.pruned.feeds):
            if element.op == "VarHandleOp":
                key = ("fed", element.path)
                nodes.append(self._variable(element.instance, element.node, key, exported.names[task]))
                self._add_access(exported, key, element.instance, element.node, position)
            else:
                nodes.append(_node(exported.names[task], "Placeholder", [], dtype=fed_dtype(element) or "float32"))
        for task, own in facts.items():
            if task.op in RESTORE_OPS:
                nodes.extend(_restored(exported.names[task], own))
            elif task.op != FEED:
                nodes.extend(self._guarded(self._graph_node(task, own, exported.names), "{}"))
        for task in requirements.all_tasks:
            if task.op in VARIABLE_OPS:
                self._add_access(exported, resource_key(task.instance, task.node), task.instance, task.node)
        exported.graph_def.library.function.extend(self._functions(requirements))
        return exported

    def _graph_node(self, task: Task, facts: Facts, names: dict[Task, str]) -> protos.NodeDef:
        inputs = [f"{names[source]}:{port}" for source, port in task.inputs] + [
            f"^{names[each]}" for each in task.controls
        ]
        if task.op == INLINED_CALL:
            return _identity_n(names[task], inputs, facts)
        is_open_loop = task.op in ENTER_OPS | {"Exit", "RefExit"} and facts.frame == facts.output_frame
        if task.op in ARGUMENT_OPS | RESULT_OPS or is_open_loop:
            op = "RefIdentity" if task.op.startswith("Ref") else "Identity"
            return _node(names[task], op, inputs, T=facts.dtypes[0] or "float32")
        node = self._copy(task, names[task], inputs, facts)
        if task.op in ENTER_OPS:
            node.attr["frame_name"].s = _digest(frame_name(task))
        if "seed2" in node.attr and (node.attr["seed"].i or node.attr["seed2"].i):
            node.attr["seed2"].i ^= self.copies[task.path] << 32
            self.copies[task.path] += 1
        return node

    def _copy(self, task: Task, name: str, inputs: Iterable[str], facts: Facts | None = None) -> protos.NodeDef:
        """Only the attrs that the op declares are kept; the rest are hints, which can be stale or name other code."""
        body = task.instance.body
        op_def = body.op_defs.current(task.op)
        attrs = body.current_attrs(task.node) if facts is None or facts.attrs is None else facts.attrs
        node = protos.NodeDef(name=name, op=task.op, input=inputs)
        node.device = body.node_def(task.node).device if self.keeps_devices else ""
        for attr in op_def.attrs if op_def else ():
            if (value := attrs.proto(attr)) is not None and attr not in _CLEARED_ATTRS:
                node.attr[attr].CopyFrom(value)
        if "container" in node.attr and "shared_name" in node.attr:
            node.attr["container"].s = self.container.encode()
            node.attr["shared_name"].s = _digest(resource_key(task.instance, task.node))
        if "seed2" in node.attr and self.seed is not None and not (node.attr["seed"].i or node.attr["seed2"].i):
            node.attr["seed"].i = int(np.random.SeedSequence(self.seed % 2**64).generate_state(1)[0]) + 1
            node.attr["seed2"].i = zlib.crc32(f"{body.label}/{body.names[task.node]}".encode())
        return node

    def _guarded(self, node: protos.NodeDef, output_format: str) -> list[protos.NodeDef]:
        if node.op not in _FILE_READING_OPS:
            return [node]
        guard = _node(f"{node.name}_asset", GUARD_NAME, [node.input[1]])
        node.input[1] = output_format.format(guard.name)
        return [guard, node]

    def _functions(self, requirements: RunRequirements) -> list[protos.FunctionDef]:
        functions = [self._function(instance.body, tasks) for instance, tasks in requirements.functions]
        if any(task.op in _FILE_READING_OPS for task in requirements.all_tasks):
            functions.append(asset_guard(self.model))
        return functions

    def _function(self, body: Body, tasks: Iterable[Task]) -> protos.FunctionDef:
        source = body.function
        assert source is not None
        if body.renamed:
            raise RunError(f"Two nodes of {body.label} have the same name, so TensorFlow cannot run it.")
        function = protos.FunctionDef(signature=source.signature, ret=source.ret, control_ret=source.control_ret)
        for task in sorted(tasks, key=lambda task: task.node):
            if task.node < body.size:
                node = self._copy(task, body.names[task.node], body.node_def(task.node).input)
                function.node_def.extend(self._guarded(node, "{}:path:0"))
        return function

    def _variable(self, instance: BodyInstance, node: int, key: ResourceKey, name: str) -> protos.NodeDef:
        variable = self._copy(Task(instance, node, instance.body.ops[node]), name, [])
        variable.attr["shared_name"].s = _digest(key)
        return variable

    def _add_access(
        self, exported: Exported, key: ResourceKey, instance: BodyInstance, node: int, feed: int | None = None
    ) -> None:
        if key in exported.variables:
            return
        name, dtype = f"variable_{len(exported.variables)}", instance.body.attrs(node)["dtype"]
        exported.variables[key] = Access(instance, node, name, feed)
        variable = self._variable(instance, node, key, name)
        if variable.op == "VarHandleOp":
            assign = _node(f"{name}/set", "AssignVariableOp", [name, f"{name}/value"], dtype=dtype)
            read = _node(f"{name}/get", "ReadVariableOp", [name], dtype=dtype)
            check = _node(f"{name}/check", "VarIsInitializedOp", [name])
        else:
            assign = _node(f"{name}/set", "Assign", [name, f"{name}/value"], T=dtype)
            assign.attr["validate_shape"].b = False
            read = _node(f"{name}/get", "Identity", [name], T=dtype)
            check = _node(f"{name}/check", "IsVariableInitialized", [name], dtype=dtype)
        assign.device = read.device = check.device = variable.device
        exported.graph_def.node.extend(
            [variable, _node(f"{name}/value", "Placeholder", [], dtype=dtype), assign, read, check]
        )


def _restored(name: str, facts: Facts) -> list[protos.NodeDef]:
    """A restore op gives what the parent reads for it."""
    dtypes = [dtype or "float32" for dtype in facts.dtypes]
    values = [_node(f"{name}/value_{port}", "Placeholder", [], dtype=dtype) for port, dtype in enumerate(dtypes)]
    return [*values, _identity_n(name, [value.name for value in values], facts)]


def _identity_n(name: str, inputs: Iterable[str], facts: Facts) -> protos.NodeDef:
    node = _node(name, "IdentityN" if facts.dtypes else "NoOp", inputs)
    if facts.dtypes:
        node.attr["T"].list.type.extend(dtype_number(dtype or "float32") for dtype in facts.dtypes)
    return node


def _node(name: str, op: str, inputs: Iterable[str], **dtypes: str) -> protos.NodeDef:
    node = protos.NodeDef(name=name, op=op, input=inputs)
    for attr, dtype in dtypes.items():
        node.attr[attr].type = dtype_number(dtype)
    if op == "Placeholder":
        node.attr["shape"].shape.CopyFrom(encode_shape(None))
    return node


def _digest(key: object) -> bytes:
    """A name that TensorFlow accepts, whatever the original holds."""
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32].encode()
