"""Finds the part of a graph that a run needs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.model.body import GHOST, Body
from graphwidget.model.edges import CONTROL
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, is_plain_call, split_path
from graphwidget.runtime.effects import effects, worth_awaiting
from graphwidget.runtime.pipelines import ends_pipeline

FEED = "_Feed"
INLINED_CALL = "_InlinedCall"
PLACEHOLDER_OPS = kinds.REQUIRED_PLACEHOLDER | {GHOST}


class GraphElement(NamedTuple):
    """A tensor, or with no port an operation, at any depth of calls."""

    instance: BodyInstance
    node: int
    port: int | None

    @property
    def path(self) -> str:
        return self.instance.path(self.node) + ("" if self.port is None else f":{self.port}")

    @property
    def op(self) -> str:
        return self.instance.body.ops[self.node]


def element_named(model: Model, path: str) -> GraphElement:
    """Takes "x" for "x:0"."""
    instance, name = split_path(model, path)
    return GraphElement(instance, *instance.body.find_tensor(name))


@dataclass(eq=False, slots=True)
class Task:
    """A node that a run needs, or with the op FEED a value that it is given."""

    instance: BodyInstance
    node: int
    op: str
    inputs: list[tuple["Task", int]] = field(default_factory=list)
    controls: list["Task"] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.instance.path(self.node)


@dataclass(frozen=True)
class Pruned:
    tasks: Sequence[Task]
    """The nodes that run, in no particular order."""
    fetches: Sequence[tuple[Task, int | None]]
    feeds: Sequence[tuple[GraphElement, Task]]
    """One for each fed tensor, in the order given, whether or not it is used."""
    missing_feeds: Sequence[GraphElement]
    """Tensors that must be fed and are not: placeholders, ghosts and the ends of input pipelines."""

    @property
    def optional_feeds(self) -> list[GraphElement]:
        """Tensors that are meant to be fed, but have a value without."""
        elements = [
            GraphElement(task.instance, task.node, 0) for task in self.tasks if task.op == "PlaceholderWithDefault"
        ]
        return sorted(elements, key=_file_order)


def prune(
    model: Model, fetches: Sequence[GraphElement], fed: Sequence[GraphElement], filled_queues: Collection[int] = ()
) -> Pruned:
    """A call that a fetched or fed path leads into is replaced by the nodes of its function."""
    return _Pruner(fetches, fed, filled_queues, model=model).prune()


def prune_function(instance: BodyInstance) -> Pruned:
    """What one call runs: the results and every side effect, with the arguments as the feeds."""
    body = instance.body
    fetches = [GraphElement(instance, node, 0) for node in body.results] + [
        GraphElement(instance, node, None) for node in effects(body)
    ]
    return _Pruner(fetches, [GraphElement(instance, node, CONTROL) for node in body.arguments], (), instance).prune()


def must_be_fed(body: Body, node: int, filled_queues: Collection[int] = ()) -> bool:
    if body.ops[node] in kinds.ARGUMENT:
        return node < body.size  # one that the file lists, so no call fills it
    return body.ops[node] in PLACEHOLDER_OPS or ends_pipeline(body, node, filled_queues)


def _file_order(element: GraphElement) -> tuple[str, int, int]:
    return element.instance.prefix, element.node, element.port or 0


class _Pruner:
    def __init__(
        self,
        fetches: Sequence[GraphElement],
        fed: Sequence[GraphElement],
        filled_queues: Collection[int],
        root: BodyInstance | None = None,
        model: Model | None = None,
    ) -> None:
        self._model = model
        self._fetches = fetches
        self._filled_queues = filled_queues
        self._root = root
        self._tasks: dict[tuple[str, int], Task] = {}
        self._waiting: list[Task] = []
        self._missing: list[GraphElement] = []
        self._feeds = [(element, Task(element.instance, element.node, FEED)) for element in fed]
        self._given = {(element.instance.prefix, element.node, element.port): task for element, task in self._feeds}
        self._fed_nodes = {(element.instance.prefix, element.node): task for element, task in self._feeds}
        self._inlined: dict[tuple[str, int], BodyInstance] = {}
        for element in (*fetches, *fed):
            self._inline_calls_around(element)

    def _inline_calls_around(self, element: GraphElement) -> None:
        instance = element.instance
        while instance is not self._root and instance.caller is not None:
            outer, call, _ = instance.caller
            if not is_plain_call(instance):
                raise RunError(
                    f'"{element.path}" is inside a function that "{outer.path(call)}" ({outer.body.ops[call]}) may run '
                    f'any number of times, so it cannot be fetched or fed. Use the outputs of "{outer.path(call)}".',
                    element.instance.path(element.node),
                )
            self._inlined[outer.prefix, call] = instance
            instance = outer

    def prune(self) -> Pruned:
        fetches = [
            (self._operation(instance, node), None) if port is None else self._tensor(instance, node, port)
            for instance, node, port in self._fetches
        ]
        while self._waiting:
            self._connect(self._waiting.pop())
        return Pruned(list(self._tasks.values()), fetches, self._feeds, sorted(self._missing, key=_file_order))

    def _tensor(self, instance: BodyInstance, node: int, port: int) -> tuple[Task, int]:
        key = (instance.prefix, node, port)
        if key not in self._given and must_be_fed(instance.body, node, self._filled_queues):
            if port >= len(instance.body.output_dtypes(node)):
                path = instance.path(node)
                raise RunError(f'A node takes "{path}:{port}", an output which does not exist.', path)
            self._given[key] = Task(instance, node, FEED)
            self._missing.append(GraphElement(instance, node, port))
        return (self._given[key], 0) if key in self._given else (self._task(instance, node), port)

    def _operation(self, instance: BodyInstance, node: int) -> Task:
        """A fed node still runs for a control edge, as in TensorFlow, unless it is there only to be fed."""
        if must_be_fed(instance.body, node, self._filled_queues):
            return self._fed_nodes.get((instance.prefix, node)) or self._tensor(instance, node, 0)[0]
        return self._task(instance, node)

    def _task(self, instance: BodyInstance, node: int) -> Task:
        key = (instance.prefix, node)
        if key not in self._tasks:
            self._tasks[key] = Task(instance, node, INLINED_CALL if key in self._inlined else instance.body.ops[node])
            self._waiting.append(self._tasks[key])
        return self._tasks[key]

    def _connect(self, task: Task) -> None:
        instance, body = task.instance, task.instance.body
        if task.op == INLINED_CALL:
            inner = self._inlined[instance.prefix, task.node]
            task.inputs = [self._tensor(inner, node, 0) for node in inner.body.results]
            task.controls = self._awaited(inner, effects(inner.body))
        elif task.op in kinds.ARGUMENT:
            task.inputs = [self._argument(instance, task.node)]
        else:
            task.inputs = [self._tensor(instance, *source) for source in body.edges.data_inputs(task.node)]
        task.controls += self._awaited(instance, body.edges.control_inputs(task.node))
        if task.op in kinds.ARGUMENT or not (task.inputs or task.controls):
            self._wait_for_callers(task)

    def _awaited(self, instance: BodyInstance, nodes: list[int]) -> list[Task]:
        if nodes and self._model and instance.caller:
            matters = worth_awaiting(self._model, instance.body)
            nodes = [node for node in nodes if matters[node]]
        return [self._operation(instance, node) for node in nodes]

    def _argument(self, instance: BodyInstance, node: int) -> tuple[Task, int]:
        if instance is self._root or instance.caller is None:
            return self._given[instance.prefix, node, CONTROL], 0
        outer, call, _ = instance.caller
        given = outer.body.edges.data_inputs(call)[kinds.PASSED_INPUTS.get(outer.body.ops[call], slice(None))]
        arguments = instance.body.arguments
        if len(given) != len(arguments):
            message = (
                f'"{outer.path(call)}" passes {len(given)} inputs, but {instance.body.label} takes {len(arguments)}.'
            )
            raise RunError(message, outer.path(call))
        return self._tensor(outer, *given[node - arguments[0]])

    def _wait_for_callers(self, task: Task) -> None:
        """The control inputs of an inlined call hold back all of its function."""
        instance = task.instance
        while instance is not self._root and instance.caller is not None:
            instance, call, _ = instance.caller
            task.controls += self._awaited(instance, instance.body.edges.control_inputs(call))
