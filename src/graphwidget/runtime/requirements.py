"""What a run would need, found out without running it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.model.model import Model
from graphwidget.model.op_defs import catalogue_op_def, takes_function
from graphwidget.model.paths import BodyInstance
from graphwidget.model.tensors import shape_text
from graphwidget.runtime.allowlist import supported_ops
from graphwidget.runtime.feeds import declared_shape, fed_dtype
from graphwidget.runtime.kernels import custom_key
from graphwidget.runtime.pruning import INLINED_CALL, GraphElement, Pruned, Task, prune_function

_MOST_FETCHES_NAMED = 3
_MOST_NODES_NAMED = 3


@dataclass(frozen=True, eq=False)
class RunRequirements:
    """Made by `Runner.requirements`."""

    fetches: Sequence[GraphElement]
    pruned: Pruned
    functions: Sequence[tuple[BodyInstance, Sequence[Task]]]
    """Each function that the run may call, at its first call site, with the nodes that a call runs."""
    unsupported: Mapping[str, Sequence[str]]
    """The paths of the nodes that this session cannot run, by op type."""
    refused_saves: Sequence[str]
    """The paths of the nodes that would write files, if the session has no `save_dir`."""
    advice: str
    """The ways round the unsupported ops."""

    @cached_property
    def nodes(self) -> list[str]:
        """The paths of the nodes that would run, in file order. A call stands for the nodes of its function."""
        return [task.path for task in sorted(self.pruned.tasks, key=lambda task: (task.instance.prefix, task.node))]

    @cached_property
    def all_tasks(self) -> list[Task]:
        return [*self.pruned.tasks, *(task for _, tasks in self.functions for task in tasks)]

    @property
    def missing_feeds(self) -> Sequence[GraphElement]:
        return self.pruned.missing_feeds

    @property
    def optional_feeds(self) -> Sequence[GraphElement]:
        return self.pruned.optional_feeds

    @property
    def error(self) -> RunError | None:
        """One error with every reason why the run cannot start, or None if it can."""
        subject = f"Running {_fetch_names(self.fetches)}"
        parts = []
        if self.missing_feeds:
            parts.append((_missing_text(subject, self.missing_feeds), _node_path(self.missing_feeds[0])))
        if self.unsupported:
            first = next(iter(self.unsupported.values()))[0]
            parts.append((_unsupported_text(subject, self.unsupported, self.advice), first))
        if self.refused_saves:
            advice = "Name a folder for them with graph.session(save_dir=...)."
            parts.append(
                (f"{subject} would write files, at {_some(self.refused_saves)}. {advice}", self.refused_saves[0])
            )
        return RunError("\n".join(text for text, _ in parts), parts[0][1]) if parts else None


def requirements(
    model: Model,
    fetches: Sequence[GraphElement],
    pruned: Pruned,
    allowed: Collection[str],
    custom: Collection[str],
    may_save: bool,
    advise: Callable[[list[str]], str],
) -> RunRequirements:
    functions = list(_called_functions(model, pruned.tasks, custom))
    called = [task for _, tasks in functions for task in tasks]
    unsupported: dict[str, list[str]] = {}
    saves = []
    for task in sorted([*pruned.tasks, *called], key=lambda task: (task.instance.prefix, task.node)):
        if custom_key(task, custom) is not None or task.op == INLINED_CALL or _is_function(model, task.op):
            continue
        if task.op not in allowed:
            unsupported.setdefault(task.instance.body.ops[task.node], []).append(task.path)
        elif task.op in kinds.SAVE and not may_save:
            saves.append(task.path)
    return RunRequirements(
        fetches, pruned, functions, unsupported, saves, advise(list(unsupported)) if unsupported else ""
    )


def _is_function(model: Model, op: str) -> bool:
    """A function that is named after one of TensorFlow's ops does not make that op allowed."""
    return op in model.functions and catalogue_op_def(op) is None


def _called_functions(
    model: Model, tasks: Sequence[Task], custom: Collection[str]
) -> Iterator[tuple[BodyInstance, list[Task]]]:
    seen: set[str] = set()
    waiting = list(tasks)
    while waiting:
        task = waiting.pop()
        for instance in _callees(model, task, custom):
            if instance.body.label not in seen:
                seen.add(instance.body.label)
                inner = prune_function(instance)
                waiting += inner.tasks
                # Nothing can feed these, so they count as ops that cannot run.
                yield instance, [*inner.tasks, *(Task(instance, element.node, "") for element in inner.missing_feeds)]


def _callees(model: Model, task: Task, custom: Collection[str]) -> Iterator[BodyInstance]:
    takes_functions = _is_function(model, task.op) or _calls_functions(task.op) or model.tflite
    if takes_functions and task.op not in custom:
        for attr, name in task.instance.body.callees(task.node).items():
            if attr.startswith("_"):
                continue
            if (instance := task.instance.enter(model, task.node, attr)) is None:
                raise RunError(f'"{task.path}" calls the function "{name}", which the file does not hold.', task.path)
            yield instance


@cache
def _calls_functions(op: str) -> bool:
    op_def = catalogue_op_def(op) if op in supported_ops() else None
    return op_def is not None and takes_function(op_def)


def _node_path(element: GraphElement) -> str:
    return element.instance.path(element.node)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _some(paths: Sequence[str], most: int = _MOST_NODES_NAMED) -> str:
    names = [f'"{path}"' for path in paths[:most]]
    return _listed(names + [f"{len(paths) - most:,} more"] * (len(paths) > most))


def _fetch_names(fetches: Sequence[GraphElement]) -> str:
    return _some([element.path for element in fetches], _MOST_FETCHES_NAMED) if fetches else "nothing"


def _missing_text(subject: str, missing: Sequence[GraphElement]) -> str:
    feeds = [
        f"{element.path} ({fed_dtype(element) or 'any dtype'}, {shape_text(declared_shape(element))})"
        for element in missing
    ]
    text = f"{subject} needs {len(feeds)} more feed{'s' * (len(feeds) > 1)}: {_listed(feeds)}."
    if readers := list(dict.fromkeys(_node_path(element) for element in missing if element.op in kinds.PIPELINE_READ)):
        text += f" An input pipeline ends at {_some(readers)}; it is fed there, not run."
    if dequeues := list(dict.fromkeys(_node_path(element) for element in missing if element.op in kinds.DEQUEUE)):
        text += f" Nothing has filled the queue of {_some(dequeues)}, so a dequeue would block for ever."
    return text


def _unsupported_text(subject: str, unsupported: Mapping[str, Sequence[str]], advice: str) -> str:
    ops = [f"{op or 'a node with no op'} (at {_some(paths)})" for op, paths in unsupported.items()]
    return f"{subject} needs {len(ops)} unsupported op{'s' * (len(ops) > 1)}: {_listed(ops)}. {advice}"
