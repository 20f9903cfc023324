"""One run's exchanges with the child process."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphwidget.engines.process.child import Child
from graphwidget.engines.tensorflow.export import Exported, Exporter
from graphwidget.errors import RunError
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import decode_tensor, encode_tensor
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.feeds import fed_dtype
from graphwidget.runtime.observer import Observer, Step
from graphwidget.runtime.pruning import Task
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.runtime.state import ResourceKey, resource_key
from graphwidget.schema import protos

_HANDLES = ("resource", "variant")
_HANDLE = object()  # stands for a result that cannot cross the pipe
_NODE_NAME = re.compile(r"(?:\{\{node )?(?:run_\d+/)?(node_\d+)(?:\}\})?")
_PYTHON_TRACEBACK = re.compile(
    r"Detected at node .*?\nNode: [^\n]*\n|\s*Original stack trace for.*|\s*\[\[.*?\]\]", re.S
)


@dataclass
class Link:
    """One child process, and what it has been sent."""

    child: Child
    exporter: Exporter
    parts: dict[RunRequirements, tuple[str, Exported]] = field(default_factory=dict)
    values: dict[ResourceKey, Array] = field(default_factory=dict)
    scope_count: int = 0


class RemoteRun:
    def __init__(self, link: Link, requirements: RunRequirements, observers: Sequence[Observer]) -> None:
        self._link = link
        self._requirements = requirements
        self._observers = observers
        if requirements in link.parts:
            self._scope, self.exported = link.parts[requirements]
            return
        link.scope_count += 1
        self._scope, self.exported = f"run_{link.scope_count}", link.exporter.export(requirements)
        self._ask({"do": "extend", "scope": self._scope}, [self.exported.graph_def.SerializeToString()])
        self.exported.graph_def = protos.GraphDef()
        link.parts[requirements] = self._scope, self.exported

    def push(self, cells: dict[ResourceKey, Cell]) -> None:
        values = {key: cell.read() for key, cell in cells.items() if cell.initialized}
        stale = {key: value for key, value in values.items() if self._link.values.get(key) is not value}
        if stale:
            accesses = [self.exported.variables[key] for key in stale]
            dtypes = [access.instance.body.attrs(access.node)["dtype"] for access in accesses]
            header = {"feeds": self._names(stale, "value:0"), "targets": self._names(stale, "set"), "fetches": []}
            self._ask({"do": "run", **header}, list(map(_encode, stale.values(), dtypes)))
            self._link.values.update(stale)

    def pull(self, cells: dict[ResourceKey, Cell]) -> None:
        header = {"do": "read", "checks": self._names(cells, "check:0"), "fetches": self._names(cells, "get:0")}
        for (key, cell), part in zip(cells.items(), self._ask(header, [], reports=False), strict=True):
            if part:
                cell.value = self._link.values[key] = _decode(part)

    def fetch(
        self, values: Sequence[Any], cells: dict[ResourceKey, Cell], restored: dict[tuple[Task, int], Array]
    ) -> list[Any]:
        pruned = self._requirements.pruned
        given = {task: value for (_, task), value in zip(pruned.feeds, values, strict=True)}
        feeds = {
            f"{self._name(task)}:0": _encode(given[task], fed_dtype(element))
            for element, task in pruned.feeds
            if type(given[task]) is not Cell
        }
        for (task, port), value in restored.items():
            feeds[f"{self._name(task)}/value_{port}:0"] = _encode(value, _dtype(task, port))
        computed = [(task, port) for task, port in pruned.fetches if task not in given]
        tensors = [(task, port) for task, port in computed if port is not None and _dtype(task, port) not in _HANDLES]
        header = {
            "do": "run",
            "feeds": list(feeds),
            "fetches": [f"{self._name(task)}:{port}" for task, port in tensors],
            "targets": [self._name(task) for task, port in computed if port is None],
        }
        parts = self._ask(header, list(feeds.values()))
        results: dict[tuple[Task, int | None], Any] = dict(zip(tensors, map(_decode, parts), strict=True))
        for task, _ in computed:
            if task.op == "VarHandleOp":
                results[task, 0] = cells[resource_key(task.instance, task.node)]
        return [given[task] if task in given else results.get((task, port), _HANDLE) for task, port in pruned.fetches]

    def _name(self, task: Task) -> str:
        return f"{self._scope}/{self.exported.names[task]}"

    def _names(self, keys: Iterable[ResourceKey], ending: str) -> list[str]:
        return [f"{self._scope}/{self.exported.variables[key].name}/{ending}" for key in keys]

    def _ask(self, header: dict[str, Any], parts: Sequence[bytes], reports: bool = True) -> list[bytes]:
        reply, results = self._link.child.ask(header, parts, self._report_waiting if reports else lambda: None)
        if "error" in reply:
            raise self._error(reply)
        return results

    def _report_waiting(self) -> None:
        for element in self._requirements.fetches[:1]:
            for observer in self._observers:
                observer(Step(element.instance, element.node, "", 0, (), (), 0.0, waiting=True))

    def _error(self, reply: dict[str, Any]) -> RunError:
        tasks = {name: task for task, name in self.exported.names.items()}

        def named(match: re.Match[str]) -> str:
            return tasks[match[1]].path if match[1] in tasks else match[0]

        reason = _NODE_NAME.sub(named, _PYTHON_TRACEBACK.sub("", reply["error"])).removeprefix("Graph execution error:")
        blamed = _NODE_NAME.search(f"{reply['node']} {reply['error']}")
        task: Task | None = tasks.get(blamed[1]) if blamed else None
        if task is not None and task.op.startswith("InitializeTableFromTextFile") and "filename" in reason:
            reason = "its file is not among the model's assets, and a run reads no other files."
        subject = "The run" if task is None else f'"{task.path}" ({task.instance.body.ops[task.node]})'
        return RunError(f"{subject} failed in TensorFlow: {reason.strip()}", None if task is None else task.path)


def _encode(value: Array, dtype: str | None) -> bytes:
    return encode_tensor(value, dtype).SerializeToString()


def _decode(part: bytes) -> Array:
    return decode_tensor(protos.TensorProto.FromString(part))


def _dtype(task: Task, port: int) -> str | None:
    return (*task.instance.body.output_dtypes(task.node)[port:], None)[0]
