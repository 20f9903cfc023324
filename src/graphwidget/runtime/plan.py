"""Turns scheduled tasks into instructions over numbered slots. A slot that holds None is a dead tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from graphwidget.errors import GraphError, RunError
from graphwidget.model import kinds
from graphwidget.model.dtypes import numpy_dtype
from graphwidget.ops.binding import Binding
from graphwidget.runtime.dataflow import Facts, analyse
from graphwidget.runtime.folding import fold_convolutions
from graphwidget.runtime.instructions import Instruction, Loop, failure
from graphwidget.runtime.kernels import FORWARDING_OPS
from graphwidget.runtime.projection import project_sequences
from graphwidget.runtime.pruning import Pruned, Task
from graphwidget.runtime.reuse import reuse_buffers
from graphwidget.runtime.schedule import Block, schedule
from graphwidget.runtime.steady import MAX_KEPT_BYTES, Steady, split_steady

_BLIND_OPS = kinds.ASSIGN | kinds.INITIALIZED_CHECK  # these do not read their first input
_ALIVE = -1  # the port of the slot that tells control edges that a node ran


class Kernels(Protocol):
    def bind(self, task: Task, facts: Facts) -> Binding: ...

    def is_fixed(self, task: Task, facts: Facts) -> bool:
        """Whether the same inputs give the same outputs for as long as the session's state lasts."""

    def is_initializer(self, task: Task) -> bool: ...

    def may_write(self, task: Task, facts: Facts) -> bool:
        """False only if it cannot change a variable."""


@dataclass(frozen=True)
class Plan:
    items: Sequence[Instruction | Loop]
    start: list[Any]
    """The slots before a run, with constants in place."""
    feeds: Sequence[int]
    fetches: Sequence[int | None]
    used: set[int]
    """The slots that something reads."""
    steady: Steady | None
    """What comes before the items."""

    def slots_for(self, values: Sequence[Any]) -> list[Any]:
        slots = self.start.copy()
        for slot, value in zip(self.feeds, values, strict=True):
            slots[slot] = value
        return slots

    def fetched(self, slots: list[Any]) -> list[Any]:
        return [None if slot is None else slots[slot] for slot in self.fetches]


def make_plan(pruned: Pruned, kernels: Kernels, shortcuts: bool) -> Plan:
    """`shortcuts` folds constants and batch norms, drops ops that only hand a value on, and reuses work and memory."""
    facts = analyse(pruned)
    for task, port in pruned.fetches:
        if frame := facts[task].output_frame:
            raise RunError(
                f'"{task.path}" is inside the loop "{frame[-1]}", where it runs once per iteration, so it cannot be '
                "fetched. Fetch one of the loop's Exit nodes, or feed the loop's variables.",
                task.path,
            )
        if port is not None and port >= len(facts[task].dtypes):
            raise RunError(f'"{task.path}" has no output {port}.', task.path)
    initializers = {task for task in pruned.tasks if kernels.is_initializer(task)}
    return _Planner(facts, kernels, shortcuts).plan(schedule(facts, initializers), pruned, initializers)


@dataclass
class _Planner:
    facts: dict[Task, Facts]
    kernels: Kernels
    shortcuts: bool
    start: list[Any] = field(default_factory=list)
    slots: dict[tuple[Task, int], int] = field(default_factory=dict)
    watched: set[Task] = field(default_factory=set)
    """Tasks that may be dead, and that a control edge leaves."""
    read_tasks: set[Task] = field(default_factory=set)
    """Tasks whose outputs are wanted for more than being overwritten."""

    def plan(self, root: Block, pruned: Pruned, initializers: set[Task]) -> Plan:
        self.watched = {each for task in pruned.tasks for each in task.controls if self.facts[each].may_be_dead}
        self.read_tasks = {task for task, _ in pruned.fetches} | {
            source for task in pruned.tasks for source, _ in task.inputs[task.op in _BLIND_OPS :]
        }
        self.read_tasks -= {source for task in initializers for source, _ in task.inputs[:1]}
        feeds = [self._slot(task, 0) for _, task in pruned.feeds]
        items = self._block(root).items
        fetches = [None if port is None else self._slot(task, port) for task, port in pruned.fetches]
        kept = {slot for slot in fetches if slot is not None}
        steady = None
        if self.shortcuts and not any(self.kernels.may_write(task, self.facts[task]) for task in pruned.tasks):
            steady, items, fixed = split_steady(items, self.start, feeds)
            items = fold_convolutions(items, steady, fixed, self.start, kept)
            project_sequences(items, fixed, feeds)
        used = _free_after_last_use(items, kept, set(feeds)) | kept
        if steady:
            steady.results = [slot for each in steady.instructions for slot in each.outputs if slot in used]
            used |= _free_after_last_use(steady.instructions, used, set())
        if self.shortcuts:
            reuse_buffers(items)
        start = [value if slot in used else None for slot, value in enumerate(self.start)]
        return Plan(items, start, feeds, fetches, used, steady if steady and steady.instructions else None)

    def _new_slot(self) -> int:
        self.start.append(None)
        return len(self.start) - 1

    def _slot(self, task: Task, port: int) -> int:
        if port == _ALIVE and self.facts[task].dtypes and task.op not in kinds.SWITCH:
            port = 0
        if (task, port) not in self.slots:
            self.slots[task, port] = self._new_slot()
        return self.slots[task, port]

    def _block(self, block: Block) -> Loop:
        """Recurses once per level of nested loops."""
        loop = Loop(block.frame[-1] if block.frame else "")
        entries: dict[str, list[int]] = {}
        for item in block.items:
            if isinstance(item, Block):
                inner = self._block(item)
                inner.entries = entries.get(inner.name, [])
                loop.items.append(inner)
                continue
            own = self.facts[item]
            ends_iteration = bool(own.frame) and (
                item.op in kinds.NEXT_ITERATION or len(own.output_frame) < len(own.frame)
            )
            starts_loop = len(own.output_frame) > len(own.frame) and not (own.attrs and own.attrs["is_constant"])
            outputs = self._add(item, loop, ends_iteration, starts_loop)
            if ends_iteration:
                (loop.exits if item.op in kinds.EXIT else loop.carries).append((outputs[0], self._slot(item, 0)))
            elif starts_loop:
                entries.setdefault(own.output_frame[-1], []).append(outputs[0])
        return loop

    def _add(self, task: Task, loop: Loop, ends_iteration: bool, starts_loop: bool) -> Sequence[int]:
        """Adds the task's instruction, unless a shortcut does without one. Returns where its outputs are."""
        own = self.facts[task]
        inputs = [self._slot(*source) for source in task.inputs]
        ignores_dead = task.op in kinds.MERGE or task.op == "ControlTrigger"
        guards = [] if ignores_dead else [self._slot(each, _ALIVE) for each in task.controls if each in self.watched]
        to_read = [] if task.op in kinds.PASS_THROUGH else self._variable_inputs(task)
        if self.shortcuts and not (guards or to_read or starts_loop) and (same := self._handed_on(task, inputs)):
            if not ends_iteration:
                self.slots.update({(task, port): slot for port, slot in enumerate(same)})
            return same
        outputs = [self._new_slot() if ends_iteration else self._slot(task, port) for port in range(len(own.dtypes))]
        needs_mark = task in self.watched and (not outputs or task.op in kinds.SWITCH)
        instruction = Instruction(
            task,
            self._bind(task),
            inputs,
            outputs,
            [None if task.op in kinds.MERGE | kinds.SWITCH | kinds.ENTER else _storage(dtype) for dtype in own.dtypes],
            to_read,
            guards,
            self._slot(task, _ALIVE) if needs_mark else None,
            ignores_dead,
            task.op in kinds.REF_VARIABLE and task in self.read_tasks,
            self.kernels.is_fixed(task, own),
            task.op == "ReadVariableOp" and not self.kernels.may_write(task, own),
        )
        if not (self.shortcuts and self._fold(instruction)):
            loop.items.append(instruction)
        return outputs

    def _handed_on(self, task: Task, inputs: list[int]) -> list[int]:
        """The inputs that are its outputs, if it does nothing else."""
        own = self.facts[task]
        if (task.op in FORWARDING_OPS or task.op == "Identity") and len(inputs) == 1:
            return inputs
        if own.may_be_dead or not self.kernels.is_fixed(task, own):
            return []
        if task.op == "Mul" and len(inputs) == 2 and own.dtypes[0] == "float32":  # as in swish, whose beta is 1
            for factor, other in (inputs, inputs[::-1]):
                if type(value := self.start[factor]) is np.ndarray and not value.ndim and value == 1:
                    return [other]
        return inputs if task.op == "IdentityN" and len(inputs) == len(own.dtypes) else []

    def _variable_inputs(self, task: Task) -> list[int]:
        """The positions of inputs that may be variables, of which the task wants the value."""
        taken_as_refs = self.facts[task].ref_inputs
        for position in taken_as_refs:
            if position < len(task.inputs) and not self.facts[source := task.inputs[position][0]].gives_ref:
                raise failure(task, ValueError(f'it needs a variable, but "{source.path}" is fed or is a plain tensor'))
        sources = enumerate(source for source, _ in task.inputs)
        return [position for position, each in sources if self.facts[each].gives_ref and position not in taken_as_refs]

    def _bind(self, task: Task) -> Binding:
        try:
            return self.kernels.bind(task, self.facts[task])
        except (ValueError, GraphError) as error:
            raise failure(task, error) from error

    def _fold(self, instruction: Instruction) -> bool:
        task, start = instruction.task, self.start
        has_constant_inputs = all(type(start[slot]) is np.ndarray for slot in instruction.inputs)
        if instruction.guards or instruction.mark is not None or not (has_constant_inputs and instruction.is_pure):
            return False
        try:
            instruction.perform(start)
        except Exception:  # the run reports it, in its turn
            return False
        size = sum(getattr(start[slot], "nbytes", 0) for slot in instruction.outputs)
        if size > MAX_KEPT_BYTES and task.op != "Const":
            for slot in instruction.outputs:
                start[slot] = None
            return False
        return True


def _storage(dtype: str | None) -> np.dtype[Any] | None:
    try:
        return None if dtype in (None, "resource", "variant") else numpy_dtype(dtype)
    except GraphError:
        return None


def _free_after_last_use(items: Sequence[Instruction | Loop], kept: set[int], owned: set[int]) -> set[int]:
    """Sets what each item frees, and returns every slot that the items read.

    A block frees only the slots that it fills, so what a loop takes from outside lasts until the loop ends.
    """
    owned = owned | {slot for item in items for slot in item.outputs}
    read_later: set[int] = set()
    for item in reversed(items):
        if isinstance(item, Loop):
            staged = {slot for slot, _ in (*item.carries, *item.exits)}
            reads = _free_after_last_use(item.items, staged, set()) | staged
        else:
            reads = {*item.inputs, *item.guards}
        item.frees = tuple(((reads | {*item.outputs}) & owned) - read_later - kept)
        read_later |= reads
    return read_later
