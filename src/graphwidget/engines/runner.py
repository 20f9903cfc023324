"""A model with state, ready to run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget import errors
from graphwidget.engines.protocol import Abilities, Options, engine_class, engine_for, require, unsupported_advice
from graphwidget.errors import GraphError, RunError, UninitializedWarning, unknown_name
from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, split_path
from graphwidget.ops.state.cell import Cell
from graphwidget.runtime.assets import asset_tensors
from graphwidget.runtime.feeds import Feed
from graphwidget.runtime.interpreter import Execute, Interpreter
from graphwidget.runtime.kernels import INTERPRETED_OPS, CustomOps
from graphwidget.runtime.observer import Observer
from graphwidget.runtime.pipelines import resource_of
from graphwidget.runtime.pruning import GraphElement, Pruned, prune
from graphwidget.runtime.requirements import RunRequirements, requirements
from graphwidget.runtime.setup import setup_paths
from graphwidget.runtime.state import resource_key
from graphwidget.scheduler import Lock

_RESOURCES = kinds.TABLE | kinds.VARIABLE
_LASTING_EFFECTS = (
    kinds.ENQUEUE | kinds.DEQUEUE | kinds.QUEUE_CLOSE | kinds.TABLE_WRITE | kinds.SAVE | (kinds.CHECK - kinds.ASSERT)
)
_MOST_PLANS = 64
_MOST_VARIABLES_NAMED = 20


@dataclass(frozen=True)
class _Request:
    """All that is worked out once for one choice of fetches and fed tensors."""

    fetches: Sequence[GraphElement]
    feeds: Sequence[Feed]
    assets: Sequence[Array]
    setups: Sequence[str]
    """Nodes that must have run once before."""
    own_setups: Sequence[str]
    filled_queues: frozenset[int]
    execute: Execute


class Runner:
    """What `api.Session` and the view's jobs both drive. Names here are plain strings. Runs take turns."""

    def __init__(
        self,
        model: Model,
        *,
        engine: str | None = None,
        seed: int | None = None,
        target: str | None = None,
        save_dir: Path | None = None,
        ops: CustomOps | None = None,
        providers: Sequence[Any] | None = None,
    ) -> None:
        engine = engine_for(model, engine)
        _check_options(engine, seed, target, ops or {})
        if providers is not None:
            require(engine, "providers", "takes providers")
        self.model = model
        self.engine = engine
        self.closed = False
        self._options = Options(None if seed is None else int(seed), target, providers)
        self._save_dir = None if save_dir is None else save_dir.absolute()
        self._custom = dict(ops or {})
        self.lock = Lock()
        self.runs = 0
        self.resets = 0
        """Grows before a reset waits for its turn, so that a long run can notice and give up."""
        self._start()

    def _start(self) -> None:
        self._requests: dict[tuple[tuple[str, ...], tuple[str, ...]], _Request] = {}
        self._finished_setups: set[str] = set()
        self._filled_queues: frozenset[int] = frozenset()
        self._warned = 0
        self.derived: dict[object, Any] = {}
        """For callers to keep what lasts as long as the state does."""
        self._local = Interpreter(self.model, self._options.seed, self._save_dir, self._custom, self._run_initializer)
        self._engine = engine_class(self.engine)(self._local, self._options)

    @property
    def custom_ops(self) -> frozenset[str]:
        return frozenset(self._custom)

    @property
    def filled_queues(self) -> frozenset[int]:
        """Those that a run has put something in."""
        return self._filled_queues

    def _restart(self) -> None:
        self._engine.close()
        self._start()

    @property
    def abilities(self) -> Abilities:
        return self._engine.abilities

    @property
    def kernels(self) -> str:
        """Which kernels run, where an engine has several sets whose results differ. Otherwise empty."""
        return self._engine.label if self.abilities.tflite else ""

    @property
    def uninitialized(self) -> list[str]:
        """The variables in use that got their values from their initializers, not from a checkpoint."""
        return self._local.state.initialized

    def held_variables(self) -> dict[str, Array]:
        """The values that runs have read or written so far, not copied. Does not wait for a run in progress."""
        return self._local.state.held_variables()

    def requirements(self, fetches: Sequence[str], fed: Sequence[str] = ()) -> RunRequirements:
        """What a run would do and what it lacks. Runs nothing, and does not wait for a run in progress."""
        targets = [self._find(name, is_feed=False) for name in fetches]
        given = self._fed_elements(fed)
        given += [element for element in self._asset_elements() if element not in given]
        pruned = prune(self.model, targets, given, self._filled_queues)
        if pruned.missing_feeds and (filled := _filled_queues(pruned)):
            pruned = prune(self.model, targets, given, self._filled_queues | filled)
        may_save, advise = self._save_dir is not None, partial(unsupported_advice, self.engine)
        return requirements(self.model, targets, pruned, self._engine.ops(), self._custom, may_save, advise)

    def run(
        self, fetches: Sequence[str], feeds: Mapping[str, Any], observers: Sequence[Observer] = (), warn: bool = True
    ) -> list[Array | None]:
        """Pass `warn=False` if you show `uninitialized` yourself."""
        with self.lock:
            self._check_open()
            self.runs += 1
            results = self._run(fetches, feeds, observers)
            if warn:
                self._warn_of_initialized()
            return results

    def can_replay(self, fetches: Sequence[str], fed: Sequence[str]) -> bool:
        """Whether going back to a `bookmark` undoes all that such a run does."""
        ops = {task.op for task in self.requirements(fetches, fed).all_tasks}
        return self.abilities.steps and not self._custom and ops.isdisjoint(_LASTING_EFFECTS)

    def bookmark(self) -> Callable[[], None]:
        """Hold the lock from here until the returned function has been called."""
        return self._local.state.bookmark()

    def sharing_state(self, model: Model) -> "Runner":
        """For `run_extended`. The model has every node of this one's, under the same name and number."""
        other: Runner = Runner(model, engine=self.engine, save_dir=self._save_dir, ops=self._custom)
        other._local.state, other._finished_setups = self._local.state, self._finished_setups
        return other

    def run_extended(self, other: "Runner", fetches: Sequence[str], feeds: Mapping[str, Any]) -> list[Array | None]:
        """A run of this session, in the graph of a runner that shares its state."""
        with self.lock:
            self._check_open()
            self.runs += 1
            other._filled_queues = self._filled_queues  # noqa: SLF001
            results = other._run(fetches, feeds, ())  # noqa: SLF001
            self._warn_of_initialized()
            return results

    def read_variable(self, name: str, warn: bool = True) -> Array:
        """A copy of a variable's current value."""
        if name not in self.model.variables:
            raise unknown_name("variable", name, self.model.origin.label, self.model.variables)
        with self.lock:
            self._check_open()
            variable = self.model.variables[name]
            self._set_up(
                self.model.derive(setup_paths).get(resource_key(BodyInstance(self.model.body), variable.node), ())
            )
            value = np.array(self._local.read_variable(variable))
            if warn:
                self._warn_of_initialized()
            return value

    def reset(self) -> None:
        """Returns to the checkpoint, with empty queues and restarted random streams."""
        self.resets += 1
        with self.lock:
            self._check_open()
            self._restart()

    def close(self) -> None:
        self.resets += 1
        with self.lock:
            self._restart()
            self.closed = True

    def _check_open(self) -> None:
        if self.closed:
            raise GraphError("This session is closed. Make a new one with graph.session().")

    def _find(self, name: str, is_feed: bool) -> GraphElement:
        instance, rest = split_path(self.model, name)
        if instance.prefix.startswith(":"):
            function = instance.prefix[1:].partition("/")[0]
            raise RunError(f'"{name}" cannot run: it is in the function "{function}", which no node calls.', name)
        return GraphElement(instance, *(instance.body.find_tensor(rest) if is_feed else instance.body.find(rest)))

    def _fed_elements(self, names: Sequence[str]) -> list[GraphElement]:
        elements: dict[GraphElement, str] = {}
        for name in names:
            element = self._find(name, is_feed=True)
            if elements.setdefault(element, name) != name:
                raise RunError(f'"{elements[element]}" and "{name}" are the same tensor. Feed it once.', name)
        return list(elements)

    def _asset_elements(self) -> list[GraphElement]:
        return [GraphElement(BodyInstance(self.model.body), *tensor) for tensor in self.model.derive(asset_tensors)]

    def _run(
        self, fetches: Sequence[str], feeds: Mapping[str, Any], observers: Sequence[Observer]
    ) -> list[Array | None]:
        key = (tuple(fetches), tuple(feeds))
        request = self._requests.pop(key, None) or self._make_request(*key)
        self._requests[key] = request
        if len(self._requests) > _MOST_PLANS:
            del self._requests[next(iter(self._requests))]
        values = [feed.convert(value) for feed, value in zip(request.feeds, feeds.values(), strict=True)]
        if self._engine.recover():  # variables are kept here, so only their set-up still holds
            finished = self._finished_setups
            self._finished_setups = {path for path in finished if self._find(path, False).op.startswith("Assign")}
        self._set_up(request.setups)
        self._filled_queues |= request.filled_queues
        results = request.execute([*values, *request.assets], observers)
        self._finished_setups.update(request.own_setups)
        return [_result(element, value) for element, value in zip(request.fetches, results, strict=True)]

    def _make_request(
        self, fetches: Sequence[str], fed: Sequence[str], set_up: frozenset[str] = _RESOURCES, is_setup: bool = False
    ) -> _Request:
        """`set_up` holds the ops of the resources whose init ops are to run first. The built-in engine does the
        setting up for one that cannot change a variable."""
        found = self.requirements(fetches, fed)
        if error := found.error:
            raise error
        elements = [element for element, _ in found.pruned.feeds]
        paths = self.model.derive(asset_tensors)
        assets = [np.array(paths[element.node, element.port or 0], object) for element in elements[len(fed) :]]
        holders = [task for task in found.all_tasks if task.op in set_up]
        by_resource = self.model.derive(setup_paths) if holders else {}
        keys = [resource_key(task.instance, task.node) for task in holders] if by_resource else []
        setups = list(dict.fromkeys(node for key in keys for node in by_resource.get(key, ())))
        own_nodes = {task.path for task in found.pruned.tasks} if setups else set()
        return _Request(
            found.fetches,
            [Feed(element) for element in elements[: len(fed)]],
            assets,
            [node for node in setups if node not in own_nodes],
            [node for node in setups if node in own_nodes],
            _filled_queues(found.pruned),
            (self._local if is_setup and not self.abilities.training else self._engine).prepare(found),
        )

    def _set_up(self, nodes: Sequence[str]) -> None:
        for node in nodes:
            if node not in self._finished_setups:
                self._finished_setups.add(node)  # first, since its own run asks for the resource's set-up again
                try:
                    self._run_once([node], {}, _RESOURCES)
                except BaseException:
                    self._finished_setups.discard(node)
                    raise

    def _run_initializer(self, fetches: Sequence[str], feeds: Mapping[str, Array]) -> list[Array | None]:
        """It sees variables as they were before any init op, which comes after the initializers."""
        return self._run_once(fetches, feeds, kinds.TABLE)

    def _run_once(
        self, fetches: Sequence[str], feeds: Mapping[str, Array], set_up: frozenset[str]
    ) -> list[Array | None]:
        """The plan is of no further use, so it is not kept."""
        # Restore ops read the loaded checkpoint whatever they are told, but their file name may have to be fed.
        filename = self.model.meta.saver_def.filename_tensor_name
        if split_port(filename)[0] in self.model.body.index:
            feeds = {**feeds, filename: np.array(b"", object)}
        try:
            request = self._make_request(fetches, list(feeds), set_up, is_setup=True)
            self._set_up(request.setups)
            results = request.execute([*feeds.values(), *request.assets], ())
            return [_result(element, value) for element, value in zip(request.fetches, results, strict=True)]
        except RunError as error:
            message = f'The initializer "{fetches[0]}" had to run first, and could not. {error}'
            raise RunError(message, error.node) from error

    def _warn_of_initialized(self) -> None:
        names = self.uninitialized[self._warned :]
        if not names:
            return
        self._warned = len(self.uninitialized)
        more = len(names) - _MOST_VARIABLES_NAMED
        listed = ", ".join(names[:_MOST_VARIABLES_NAMED]) + f" and {more:,} more" * (more > 0)
        problem = next(filter(None, (self.model.variables[name].problem for name in names)), "")
        message = f"These variables were set by their initializers, not from a checkpoint: {listed}. {problem}".strip()
        errors.warn(message, UninitializedWarning)


def evaluator(model: Model) -> Callable[[list[str]], list[Array | None]]:
    """Fetches from a new session, for the passes that need values."""
    return partial(Runner(model).run, feeds={})


def _check_options(engine: str, seed: object, target: str | None, ops: CustomOps) -> None:
    if seed is not None and not isinstance(seed, Integral):
        raise GraphError(f"The seed must be an integer or None, not {seed!r}.")
    if target is not None:
        require(engine, "targets", "can run on a target")
    if ops:
        require(engine, "custom_ops", "runs Python functions for ops")
    if not isinstance(ops, Mapping) or not all(map(callable, ops.values())):
        raise GraphError('`ops` must map op types to functions, as in ops={"MyOp": my_function}.')
    if steering := sorted(INTERPRETED_OPS.intersection(ops)):
        raise GraphError(f"{steering[0]} steers the run itself, so no function can replace it. Leave it out of `ops`.")


def _filled_queues(pruned: Pruned) -> frozenset[int]:
    enqueues = (task for task in pruned.tasks if task.op in kinds.ENQUEUE and task.instance.caller is None)
    return frozenset(resource_of(task.instance.body, task.node) for task in enqueues)


def _result(element: GraphElement, value: Any) -> Array | None:
    if element.port is None:
        return None
    path = element.instance.path(element.node)
    if type(value) is Cell:
        try:
            value = value.read()
        except ValueError as error:
            raise RunError(f'Cannot fetch "{element.path}": {error}.', path) from None
    if value is None:
        message = f'"{element.path}" has no value, because it is on a branch that this run did not take.'
        raise RunError(f"{message} Fetch the Merge after it, or change the feeds that decide the branch.", path)
    if not isinstance(value, np.ndarray):
        message = f'"{element.path}" is a handle, which has no value to fetch. Fetch the output of an op that reads it.'
        raise RunError(message, path)
    return value.copy()
