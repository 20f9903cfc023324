"""The built-in engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from graphwidget import cores
from graphwidget.errors import GraphError
from graphwidget.formats import checkpoint
from graphwidget.model import kinds
from graphwidget.model.attrs import FunctionRef
from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.variables import Variable
from graphwidget.model.weights import SavedTensor, Weights
from graphwidget.ops.binding import Binding
from graphwidget.ops.registry import all_ops
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.assets import find_asset
from graphwidget.runtime.backlog import Part, stretched
from graphwidget.runtime.dataflow import Facts
from graphwidget.runtime.execution import compile_items
from graphwidget.runtime.kernels import INTERPRETED_OPS, CustomOps, choose_kernel, is_pure
from graphwidget.runtime.observer import Observer, Pulse
from graphwidget.runtime.plan import Plan, make_plan
from graphwidget.runtime.pruning import INLINED_CALL, Pruned, Task, prune_function
from graphwidget.runtime.requirements import RunRequirements
from graphwidget.runtime.schedule import READING_OPS
from graphwidget.runtime.start_values import RunOnce
from graphwidget.runtime.state import State, initializer_nodes
from graphwidget.runtime.steady import Memo
from graphwidget.runtime.tracing import ObserverError, Tracer

_MOST_MEMOS = 4
"""Each holds folded weights, and the variables' values that they were made from."""
_NO_WRITE = READING_OPS | kinds.VARIABLE | kinds.TABLE | kinds.TABLE_READ

T = TypeVar("T")
Execute = Callable[[Sequence[Any], Sequence[Observer]], list[Any]]
"""Takes a value for each of `Pruned.feeds`. Gives one for each fetch: None for an operation or a dead tensor."""


class Interpreter:
    """Not thread-safe: the Runner lets in one run at a time."""

    def __init__(
        self, model: Model, seed: int | None, save_dir: Path | None, custom: CustomOps, run_once: RunOnce
    ) -> None:
        self.model = model
        self.save_dir = save_dir
        self.state = State(model, seed, run_once)
        self.tracer: Tracer | None = None
        self.pulse: Pulse | None = None
        self.unwritten_shards: dict[Path, Sequence[SavedTensor]] = {}
        """No op joins a V1 checkpoint's shards, so they are written together when the run ends well."""
        self.memo: Memo = {}
        """The steady work of the run in progress."""
        self._memos: dict[_Program, Memo] = {}
        self._custom = custom
        self._constants: dict[tuple[Body, int], Binding] = {}

    def prepare(self, requirements: RunRequirements) -> Execute:
        program = _Program(self, requirements.pruned)

        def run(values: Sequence[Any], observers: Sequence[Observer]) -> list[Any]:
            outer = self.tracer, self.pulse, self.unwritten_shards, self.memo  # an initializer runs within a run
            self.pulse = observers[0] if len(observers) == 1 and isinstance(observers[0], Pulse) else None
            self.tracer = Tracer(observers, self.state.journal) if observers and not self.pulse else None
            self.unwritten_shards, self.memo = {}, self._memo_of(program)
            try:
                with np.errstate(all="ignore"), cores.taken_from_blas():
                    results = program.run(values)
                if self.unwritten_shards:
                    checkpoint.write_slice_tables(self.unwritten_shards)
                return results
            except ObserverError as carrier:
                error = carrier.__cause__ or carrier
            finally:
                self.tracer, self.pulse, self.unwritten_shards, self.memo = outer
            raise error

        return run

    def _memo_of(self, program: "_Program") -> Memo:
        memo = self._memos[program] = self._memos.pop(program, {})
        if len(self._memos) > _MOST_MEMOS:
            del self._memos[next(iter(self._memos))]
        return memo

    def read_variable(self, variable: Variable) -> Array:
        cell = self.state.variable(BodyInstance(self.model.body), variable.node)
        try:
            return cell.read()
        except ValueError as error:
            raise GraphError(f"There is nothing to read: {error}.") from None

    def bind(self, task: Task, facts: Facts) -> Binding:
        # Plans share the kernels of constants, so that each value is decoded and kept once.
        key = (task.instance.body, task.node)
        if task.op == "Const" and key in self._constants:
            return self._constants[key]
        kernel = choose_kernel(task, facts, self._custom, NodeContext(self, task.instance, task.node, facts.dtypes))
        if task.op == "Const":
            self._constants[key] = kernel
        return kernel

    def is_fixed(self, task: Task, facts: Facts) -> bool:
        if task.op in kinds.VARIABLE:
            return task.instance.body.function is None and task.op not in self._custom
        return is_pure(task, facts, self._custom)

    def may_write(self, task: Task, facts: Facts) -> bool:
        if task.op in self._custom or task.instance.body.callees(task.node):
            return True
        if task.op in _NO_WRITE or task.op in INTERPRETED_OPS or task.op == INLINED_CALL:
            return False
        entry = all_ops().get(task.op)
        return entry is None or entry.family == "state" or bool(facts.ref_inputs)

    def is_initializer(self, task: Task) -> bool:
        if not task.op.startswith("Assign") or task.instance.caller is not None:
            return False
        return task.node in self.model.derive(initializer_nodes)


class _Program:
    """One pruned graph or function. Observed runs have a plan of their own, in which every node is still there."""

    def __init__(self, interpreter: Interpreter, pruned: Pruned) -> None:
        self._interpreter = interpreter
        self._pruned = pruned

    @cached_property
    def _quick(self) -> tuple[Plan, Callable[[list[Any]], None]]:
        plan = make_plan(self._pruned, self._interpreter, shortcuts=True)
        return plan, compile_items(plan.items, plan.used, self._interpreter)

    @cached_property
    def _complete(self) -> Plan:
        return make_plan(self._pruned, self._interpreter, shortcuts=False)

    @cached_property
    def _stretched(self) -> list[Part]:
        return stretched(self._complete.items, self._complete.used, set())

    def run(self, values: Sequence[Any]) -> list[Any]:
        tracer = self._interpreter.tracer
        plan = self._quick[0] if tracer is None else self._complete
        slots = plan.slots_for(values)
        if plan.steady:
            try:
                plan.steady.fill(slots, self._interpreter.memo)
            except Exception:  # in its turn, the failure gets its node's name, or turns out not to matter
                return self._run_in_order(values)
        if tracer is None:
            self._quick[1](slots)
        elif tracer.backlog is None:
            tracer.run(plan.items, slots)
        else:
            tracer.run_ahead(self._stretched, slots)
        return plan.fetched(slots)

    def _run_in_order(self, values: Sequence[Any]) -> list[Any]:
        slots = self._complete.slots_for(values)
        compile_items(self._complete.items, self._complete.used, self._interpreter)(slots)
        return self._complete.fetched(slots)


@dataclass
class _Callee:
    attr: str
    instance: BodyInstance
    program: _Program


class NodeContext:
    """The `Context` of one node at one call site."""

    def __init__(
        self, interpreter: Interpreter, instance: BodyInstance, node: int, dtypes: Sequence[str | None]
    ) -> None:
        self._interpreter = interpreter
        self._instance = instance
        self._node = node
        self._callees: dict[str, _Callee] = {}
        self._loop = instance.path(node) if instance.body.ops[node] in kinds.LOOP else ""
        self.output_dtypes = dtypes

    @property
    def node_name(self) -> str:
        return self._instance.body.names[self._node]

    @property
    def weights(self) -> Weights:
        return self._interpreter.model.weights

    @property
    def save_dir(self) -> Path | None:
        return self._interpreter.save_dir

    def asset(self, filename: bytes) -> Path:
        return find_asset(self._interpreter.model, filename)

    def write_checkpoint(self, prefix: Path, tensors: Sequence[SavedTensor], *, legacy: bool = False) -> None:
        if legacy:
            self._interpreter.unwritten_shards[prefix] = tensors
        else:
            checkpoint.write_checkpoint(prefix, tensors)

    def merge_checkpoints(self, prefixes: Sequence[Path], destination: Path) -> None:
        checkpoint.merge_checkpoints(prefixes, destination)

    def random(self) -> "np.random.Generator":
        return self._interpreter.state.random(self._instance, self._node)

    def variable(self) -> Cell:
        return self._interpreter.state.variable(self._instance, self._node)

    def resource(self, create: Callable[[], T]) -> T:
        return self._interpreter.state.resource(self._instance, self._node, create)

    def call(self, function: FunctionRef, arguments: Sequence[Any]) -> list[Any]:
        callee = self._callees.get(function.name) or self._find_callee(function.name)
        body, tracer = callee.instance.body, self._interpreter.tracer
        if len(arguments) != len(body.arguments):
            raise ValueError(f"it passes {len(arguments)} inputs, but {body.label} takes {len(body.arguments)}")
        if tracer is not None and self._loop and tracer.frame != self._loop:
            tracer.frame, tracer.iteration = self._loop, 0
        results = callee.program.run(arguments)[: len(body.results)]
        if tracer is not None and self._loop and callee.attr == "body":
            tracer.iteration += 1
        return results

    def _find_callee(self, name: str) -> _Callee:
        callees = self._instance.body.callees(self._node)
        attr = next((attr for attr, each in callees.items() if each == name and not attr.startswith("_")), "")
        instance = self._instance.enter(self._interpreter.model, self._node, attr)
        if instance is None:
            raise GraphError(f'The file does not hold the function "{name}".')
        self._callees[name] = _Callee(attr, instance, _Program(self._interpreter, prune_function(instance)))
        return self._callees[name]
