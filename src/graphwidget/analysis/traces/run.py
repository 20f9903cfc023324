"""One run with its values. Nothing is sorted or measured until it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from graphwidget.analysis.traces.flow import RunFlow
from graphwidget.errors import RunError
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.quantization import real_numbers
from graphwidget.runtime.backlog import Backlog
from graphwidget.runtime.pruning import GraphElement
from graphwidget.runtime.recording import FullRecording, NanFinder, Series
from graphwidget.scheduler import Lock

_MOST_UNWANTED_BYTES = 8_000_000
"""Values that `keep` leaves out wait to be searched for NaN, until there are this many."""


class TracedRun:
    def __init__(
        self,
        model: Model,
        fetches: Sequence[GraphElement],
        feeds: Mapping[GraphElement, Array],
        is_wanted: Callable[[GraphElement], bool] | None,
        max_bytes: int,
    ) -> None:
        self.model = model
        self.fetches = fetches
        self.feeds = feeds
        self.is_narrowed = is_wanted is not None
        self.seconds = 0.0
        self.kernels = ""
        """Which ran, if the engine has a choice. Such an engine reports no times."""
        self._max_bytes = max_bytes
        self._recording, self._nan_finder = FullRecording(is_wanted), NanFinder()
        self._results: dict[GraphElement, Array] = {}
        self._variables: Mapping[str, Array] = {}
        self._lock = Lock()
        for tensor, value in feeds.items():
            self._recording.add(tensor, value, step=-1)
            self._nan_finder.check(tensor.path, value)
        self.backlog = Backlog([self._nan_finder, self._recording], self._allowance)

    def _allowance(self) -> int:
        room = self._max_bytes - self._recording.size
        if room < 0:
            last = max(self._recording.series.values(), key=lambda series: series.steps[-1]).tensor
            raise RunError(
                f'The trace passed its budget of {self._max_bytes:,} bytes by "{last.path}", so the run was stopped. '
                "Name fewer tensors or layers in `keep`, feed a smaller batch, or raise `max_bytes`.",
                last.instance.path(last.node),
            )
        return min(room, _MOST_UNWANTED_BYTES) if self.is_narrowed else room

    def end(self, results: Sequence[Array | None], variables: Mapping[str, Array]) -> None:
        pairs = zip(self.fetches, results, strict=True)
        self._results = {tensor: value for tensor, value in pairs if value is not None}
        self._variables = variables

    @cached_property
    def recording(self) -> FullRecording:
        recording, main = self._recording, BodyInstance(self.model.body)
        with self._lock:
            self.backlog.catch_up()
            for tensor, value in self._results.items():
                recording.add(tensor, value, recording.step_count)
            recording.note_variables(
                self.model, self._variables, {each.node for each in self.feeds if each.instance == main}
            )
        return recording

    @property
    def nan_finder(self) -> NanFinder:
        _ = self.recording
        return self._nan_finder

    @property
    def series(self) -> Mapping[str, Series]:
        return self.recording.series

    @cached_property
    def flow(self) -> RunFlow:
        return RunFlow(self.model, (series.tensor for series in self.series.values()), self.feeds)

    def real(self, path: str) -> list[Array]:
        """A tensor's values, as the real numbers that they stand for if it is quantized."""
        series = self.series[path]
        if self.model.tflite is None:
            return series.arrays
        instance, node, port = series.tensor
        return [real_numbers(self.model, instance.body, node, port or 0, array) for array in series.arrays]
