"""The kernel's side of one widget."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from graphwidget.analysis.diff import Comparison
from graphwidget.engines.runner import Runner
from graphwidget.model.model import Model
from graphwidget.scheduler import Lock, Scheduler

T = TypeVar("T")


class Host(Protocol):
    """What a view needs from whatever shows it."""

    @property
    def runner(self) -> Runner: ...

    @property
    def scheduler(self) -> Scheduler: ...

    @property
    def feeds(self) -> Mapping[str, Any]:
        """By tensor name, with the port."""

    @property
    def walk(self) -> list[dict[str, Any]]:
        """The stops as they were written, with names for nodes and scopes."""

    @property
    def namespace(self) -> Mapping[str, Any]:
        """The notebook's variables."""

    def publish(self, **values: Mapping[str, Any]) -> None:
        """Hands `feeds` or `results` to Python."""

    def emit(self, event: str, payload: Mapping[str, Any]) -> None:
        """Tells every view of the widget."""

    def run_changed(self) -> None:
        """Hears that a run has ended or been forgotten."""

    def show(self, model: Model, *, same_graph: bool) -> None:
        """Swaps the model. `same_graph` keeps the session and what is open, as when a dimension is pinned."""

    def drawn(self) -> bool:
        """Hears that a browser shows the graph. Returns whether a still picture is wanted."""

    def keep_still(self, png: bytes) -> None:
        """Puts a picture where it shows when the widget does not."""


class View:
    def __init__(self, model: Model, host: Host, first_generation: int = 0) -> None:
        self.first_generation = first_generation
        self.model = model
        self.host = host
        self.changes: Mapping[str, str] = {}
        """For a diff: "added", "removed", "changed" or "rewired", by node name."""
        self.comparison: Comparison | None = None
        self._parts: dict[object, Any] = {}
        self._lock = Lock()

    @property
    def scheduler(self) -> Scheduler:
        return self.host.scheduler

    def part(self, create: "Callable[[View], T]") -> T:
        """State that a group of requests keeps, made on first use. If it has a `close`, that is called at the end."""
        with self._lock:
            if create not in self._parts:
                self._parts[create] = create(self)
            found: T = self._parts[create]
            return found

    def close(self) -> None:
        with self._lock:
            parts, self._parts = self._parts, {}
        for part in parts.values():
            if hasattr(part, "close"):
                part.close()
