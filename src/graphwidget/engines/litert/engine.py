"""The LiteRT engines, one for each of its three sets of kernels. Their results can differ, most of all for integers."""

import importlib.util
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from graphwidget.engines.process.child import Child
from graphwidget.engines.protocol import Abilities, Engine, Options
from graphwidget.errors import GraphError, RunError, install_advice
from graphwidget.model import kinds
from graphwidget.model.constants import constant_value
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import decode_tensor, encode_tensor
from graphwidget.runtime.allowlist import litert_ops
from graphwidget.runtime.interpreter import Execute, Interpreter
from graphwidget.runtime.observer import Observer, Step
from graphwidget.runtime.pruning import Task
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.schema import protos

_HANDLE = object()  # stands for a result that cannot cross the pipe
_CRASH_NOTE = "The model's state starts anew, and so does the process, with the next run."

TaskOutput = tuple[Task, int]


class LiteRTEngine(Engine):
    label = "LiteRT's reference kernels"
    abilities = Abilities(steps=True, intermediate_values=True, tflite=True)
    ops = staticmethod(litert_ops)
    resolver: ClassVar[str] = "BUILTIN_REF"

    def __init__(self, local: Interpreter, options: Options) -> None:
        assert local.model.tflite
        self._model, self._file = local.model, local.model.tflite
        self._child: Child | None = None

    def prepare(self, requirements: RunRequirements) -> Execute:
        for element in (*requirements.fetches, *(element for element, _ in requirements.pruned.feeds)):
            if element.instance.prefix:
                message = f'LiteRT cannot fetch or feed "{element.path}", which is inside another subgraph.'
                raise RunError(f"{message} Use the tensors of the op that calls it.", element.path)
        return partial(self._run, requirements)

    def recover(self) -> bool:
        if has_died := self._child is not None and not self._child.is_alive:
            self.close()
        return has_died

    def close(self) -> None:
        if self._child is not None:
            self._child.close(politely=False)
            self._child = None

    def _run(self, requirements: RunRequirements, values: Sequence[Any], observers: Sequence[Observer]) -> list[Any]:
        """LiteRT tells nothing while it runs, so observers hear of the steps afterwards, and of no times."""
        pruned, body = requirements.pruned, self._model.body
        known: dict[TaskOutput, Any] = {(task, 0): each for (_, task), each in zip(pruned.feeds, values, strict=True)}
        wanted = [(task, port) for task, port in pruned.fetches if port is not None]
        tasks = sorted(pruned.tasks, key=lambda task: task.node) if observers else []
        outputs = {task: [(task, port) for port in range(len(body.output_dtypes(task.node)))] for task in tasks}
        computed = []
        for task, port in dict.fromkeys([*wanted, *(each for own in outputs.values() for each in own)]):
            if task.op in kinds.CONSTANT:
                known[task, port] = constant_value(self._model, body, task.node)
            elif (task, port) not in known:
                known[task, port] = _HANDLE
                computed += [(task, port)] * (body.output_dtypes(task.node)[port] not in ("resource", "variant"))
        targets = [task.node for task, port in pruned.fetches if port is None and task.node in self._file.operators]
        if computed or targets:
            known |= zip(computed, self._compute(requirements, values, computed, targets, observers), strict=True)
        for task in tasks:
            inputs, results = [known[each] for each in task.inputs], [known[each] for each in outputs[task]]
            for observer in observers:
                observer(Step(task.instance, task.node, "", 0, inputs, results, 0.0))
        return [None if port is None else known[task, port] for task, port in pruned.fetches]

    def _compute(
        self,
        requirements: RunRequirements,
        values: Sequence[Array],
        fetches: Sequence[TaskOutput],
        targets: Sequence[int],
        observers: Sequence[Observer],
    ) -> list[Array]:
        def report_waiting() -> None:
            for observer in observers:
                observer(Step(*requirements.fetches[0][:2], "", 0, (), (), 0.0, waiting=True))

        def ask(header: dict[str, Any], parts: Sequence[bytes]) -> list[bytes]:
            assert self._child
            reply, results = self._child.ask(header, parts, report_waiting)
            if "error" in reply:
                raise self._error(reply)
            return results

        if self._child is None:
            if importlib.util.find_spec("ai_edge_litert") is None:
                raise GraphError("Running a TFLite model needs LiteRT. " + install_advice('"graphwidget[tflite]"'))
            content = self._file.read()
            self._child = Child(f"{__package__}.worker", self.resolver, "LiteRT", _CRASH_NOTE)
            try:
                ask({"do": "load"}, [content])
            except RunError:
                self.close()
                raise
        places = self._file.places
        request = {
            "do": "run",
            "feeds": [places[element.node, element.port or 0] for element, _ in requirements.pruned.feeds],
            "fetches": [places[task.node, port] for task, port in fetches],
            "targets": [self._file.operators[node] for node in targets],
        }
        parts = ask(request, [encode_tensor(value).SerializeToString() for value in values])
        return [np.asarray(decode_tensor(protos.TensorProto.FromString(part))) for part in parts]

    def _error(self, reply: dict[str, Any]) -> RunError:
        body, blamed = self._model.body, reply.get("node")
        node = next((node for node, place in self._file.operators.items() if list(place) == blamed), None)
        subject = "The run" if node is None else f'"{body.names[node]}" ({body.ops[node]})'
        return RunError(
            f"{subject} failed in {self.label}: {reply['error']}", None if node is None else body.names[node]
        )


class OptimizedEngine(LiteRTEngine):
    label = "LiteRT's optimized kernels"
    resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


class XNNPACKEngine(LiteRTEngine):
    label = "LiteRT's XNNPACK kernels"
    resolver = "BUILTIN"
