"""The handle on a session."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from graphwidget.api.names import Lookup, name_of
from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array

if TYPE_CHECKING:
    from graphwidget.api.trace import Trace

MOST_TRACED_BYTES = 2_000_000_000


class Session:
    """Holds the state of a graph's variables, queues and tables. Made by `Graph.session`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def run(self, fetches: Any, feeds: Mapping[Any, Any] | None = None) -> Any:
        """Computes one fetch, or lists, tuples and dicts of them, and returns the values in the same arrangement.

        A tensor ("x:0") gives an array, and an operation ("x") gives None.
        """
        values = iter(self._runner.run(_flatten(fetches), _named_feeds(feeds)))
        return _arrange(fetches, values)

    def trace(
        self,
        fetches: Any,
        feeds: Mapping[Any, Any] | None = None,
        *,
        keep: Any = None,
        max_bytes: float = MOST_TRACED_BYTES,
    ) -> "Trace":
        """Runs as `run` does, and keeps the value of every tensor on the way.

        `keep` narrows it to the feeds, the fetches and the given tensors, nodes, scopes or layers.
        A run whose kept values pass `max_bytes` is stopped.
        """
        from graphwidget.api.trace import trace

        return trace(self._runner, _flatten(fetches), _named_feeds(feeds), keep, max_bytes)

    def gradients(self, of: Any, to: Any, feeds: Mapping[Any, Any] | None = None, *, weights: Any = None) -> Any:
        """The gradient of the sum of the tensor `of` with respect to each tensor or variable in `to`.

        Each has its tensor's shape, and they come in the arrangement of `to`. The forward nodes run once, as in `run`.
        `weights` multiplies `of` before the sum, so that a single one among zeros picks the score of a class.
        """
        from graphwidget.engines.gradients import run_gradients

        if isinstance(of, dict | list | tuple):
            raise GraphError("`of` takes one tensor. For several, add up their gradients.")
        found = run_gradients(self._runner, name_of(of), _flatten(to), _named_feeds(feeds), weights)
        return _arrange(to, iter(found))

    def call(
        self, inputs: Any = None, signature: str | None = None, *, batch_size: int | None = None
    ) -> dict[str, Any]:
        """Runs a signature on `{key: value}`, or on the value of its only input, and returns `{key: array}`.

        A Keras, TFLite or TF.js model also takes a list of values in the order of its inputs.
        An input that is parsed as tf.Examples also takes a list of dicts or a DataFrame.
        `batch_size` cuts long data into batches, and pads the last if the graph's batch is fixed.
        """
        from graphwidget.api.calling import call  # the command line must start quickly

        return call(self._runner, inputs, signature, batch_size)

    @property
    def variables(self) -> Mapping[str, Array]:
        """A copy of each variable's current value, read on access."""
        model = self._runner.model
        return Lookup("variable", model.origin.label, model.variables, self._runner.read_variable)

    def reset(self) -> None:
        """Returns the variables to the checkpoint, empties the queues and restarts the random streams."""
        self._runner.reset()

    def close(self) -> None:
        """Frees the state, and ends the engine's process if it has one."""
        self._runner.close()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        runner = self._runner
        state = "closed" if runner.closed else runner.engine + f" ({runner.kernels})" * bool(runner.kernels)
        return f"<Session of {runner.model.origin.label!r}, {state}>"


def _named_feeds(feeds: Mapping[Any, Any] | None) -> dict[str, Any]:
    if feeds is not None and not isinstance(feeds, Mapping):
        raise GraphError(f'Feeds must be a dict such as {{"x:0": array}}, but got {type(feeds).__name__}.')
    named = {name_of(name): value for name, value in (feeds or {}).items()}
    if len(named) < len(feeds or {}):
        raise GraphError("Two of the feeds name the same tensor. Feed it once.")
    return named


def _flatten(fetches: Any) -> list[str]:
    if isinstance(fetches, dict | list | tuple):
        parts = fetches.values() if isinstance(fetches, dict) else fetches
        return [name for part in parts for name in _flatten(part)]
    return [name_of(fetches)]


def _arrange(fetches: Any, values: Iterator[Array | None]) -> Any:
    if isinstance(fetches, dict):
        return {key: _arrange(part, values) for key, part in fetches.items()}
    if isinstance(fetches, list | tuple):
        parts = [_arrange(part, values) for part in fetches]
        return parts if isinstance(fetches, list) else tuple(parts)
    return next(values)
