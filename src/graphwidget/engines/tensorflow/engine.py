"""The TensorFlow engine.

The variables' values belong to the parent: they are sent to the child when it lacks them, and fetched back after a
run that may have changed them. So a crash or a cancel loses only the run that it ends.
"""

import importlib.util
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from graphwidget.engines.process.child import Child
from graphwidget.engines.protocol import Abilities, Engine, Options
from graphwidget.engines.tensorflow.export import Access, Exporter
from graphwidget.engines.tensorflow.remote_run import Link, RemoteRun
from graphwidget.errors import GraphError, RunError, install_advice
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.ops.registry import all_ops
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.allowlist import supported_ops, tensorflow_ops
from graphwidget.runtime.interpreter import Execute, Interpreter
from graphwidget.runtime.observer import Observer
from graphwidget.runtime.pruning import GraphElement, Task, prune
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.runtime.schedule import READING_OPS
from graphwidget.runtime.state import resource_key

_CRASH_NOTE = "The variables keep their values from before this run, and the next run starts a new process."


class TensorFlowEngine(Engine):
    label = "the TensorFlow engine"
    abilities = Abilities(intermediate_values=True, training=True, targets=True)
    ops = staticmethod(tensorflow_ops)

    def __init__(self, local: Interpreter, options: Options) -> None:
        if importlib.util.find_spec("tensorflow") is None:
            raise GraphError(f"This engine needs TensorFlow. {install_advice('tensorflow')}")
        self._local = local
        self._seed = options.seed
        self._target = options.target or ""
        self._link: Link | None = None

    def prepare(self, requirements: RunRequirements) -> Execute:
        """Checkpoints are read and written in this process, where the loaded one and `save_dir` are."""
        families = {task.op: entry.family for task in requirements.all_tasks if (entry := all_ops().get(task.op))}
        called = (task for _, tasks in requirements.functions for task in tasks)
        if kinds.SAVE.isdisjoint(families) and not any(task.op in kinds.RESTORE for task in called):
            writers = {op for op, family in families.items() if family == "state"} - READING_OPS - kinds.VARIABLE
            return partial(self._run, requirements, any("Table" not in op for op in writers))
        remote_only = kinds.TABLE | (tensorflow_ops() - supported_ops())
        for task in requirements.all_tasks:
            if task.op in remote_only or families.get(task.op) == "queue":
                raise RunError(
                    f'The TensorFlow engine cannot save or restore in a run that uses "{task.path}" ({task.op}). '
                    "Run the two apart, or use the built-in engine.",
                    task.path,
                )
        return self._local.prepare(requirements)

    def _restore(self, requirements: RunRequirements, values: Sequence[Any]) -> dict[tuple[Task, int], Array]:
        restores = [task for task in requirements.pruned.tasks if task.op in kinds.RESTORE]
        if not restores:
            return {}
        outputs = [
            (task, port) for task in restores for port in range(len(task.instance.body.output_dtypes(task.node)))
        ]
        elements = [GraphElement(task.instance, task.node, port) for task, port in outputs]
        reading = replace(
            requirements,
            pruned=prune(self._local.model, elements, [element for element, _ in requirements.pruned.feeds]),
        )
        return dict(zip(outputs, self._local.prepare(reading)(values, ()), strict=True))

    def recover(self) -> bool:
        if has_died := self._has_died:
            self.close()
        return has_died

    @property
    def _has_died(self) -> bool:
        """A crash or a cancel has ended the child, and with it the tables and queues."""
        return self._link is not None and not self._link.child.is_alive

    def close(self) -> None:
        if self._link is not None:
            self._link.child.close(politely=bool(self._target))
            self._link = None

    def _run(
        self, requirements: RunRequirements, may_write: bool, values: Sequence[Any], observers: Sequence[Observer]
    ) -> list[Any]:
        if self._link is None or self._has_died:
            self.close()
            exporter = Exporter(self._local.model, self._seed, f"graphwidget-{uuid.uuid4().hex}", bool(self._target))
            self._link = Link(Child(f"{__package__}.worker", self._target, "TensorFlow", _CRASH_NOTE), exporter)
        run = RemoteRun(self._link, requirements, observers)
        cells = {key: self._cell(access, values) for key, access in run.exported.variables.items()}
        declarations = [task.inputs[0][0] for task in requirements.pruned.tasks if self._local.is_initializer(task)]
        initialized_by_run = {resource_key(task.instance, task.node) for task in declarations}
        run.push({key: cell for key, cell in cells.items() if cell.value is not None or key not in initialized_by_run})
        try:
            return run.fetch(values, cells, self._restore(requirements, values))
        finally:
            if may_write and not self._has_died:
                run.pull(cells)

    def _cell(self, access: Access, values: Sequence[Any]) -> Cell:
        if access.feed is None:
            return self._local.state.variable(access.instance, access.node)
        fed: Cell = values[access.feed]
        return fed
