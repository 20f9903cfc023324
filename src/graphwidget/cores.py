"""Shares a kernel's arithmetic between the processor's cores.

BLAS can do that for products, but its threads wait for each other by spinning, so a run takes up to ten times as long
while another process holds a core. Here each thread takes the next part when it is free, and sharing stops for a
while if it costs time. The parts are the same either way, and so are the results.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")

SMALLEST_PART_NS = 120_000
"""Waking a thread takes about half as long as this."""
_MOST_CREDIT_SECONDS = 0.01
_REST_SECONDS = 0.5


class _ThisThread(threading.local):
    is_in_part = False


_thread = _ThisThread()
_jobs: "SimpleQueue[_Job[Any]]" = SimpleQueue()
_lock = threading.Lock()
_helpers: list[threading.Thread] = []
_holders: list[object] = []
_blas_threads: dict[Any, int] = {}
"""What each BLAS library had before the runs in progress. Empty between runs."""


@cache
def _blas_libraries() -> Sequence[Any]:
    if sys.platform == "emscripten":
        return ()
    from threadpoolctl import ThreadpoolController

    return tuple(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def taken_from_blas() -> Iterator[None]:
    """Meanwhile BLAS has one thread, and `share` has as many as BLAS had. A BLAS that cannot be told keeps its own."""
    with _lock:
        if not _holders:
            before = {library: library.get_num_threads() or 1 for library in _blas_libraries()}
            _blas_threads.update({library: count for library, count in before.items() if _set_threads(library, 1)})
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                while _blas_threads:
                    _set_threads(*_blas_threads.popitem())


def _set_threads(library: Any, count: int) -> bool:
    """Whether it took. threadpoolctl 3.8 heeds only the first thread that sets a count, until that one lets go."""
    library.set_num_threads(count)
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()
    return bool(library.get_num_threads() == count)


def core_count() -> int:
    return min(_blas_threads.values(), default=1)


def cut(length: int, nanoseconds: float) -> list[slice]:
    """Even slices of a range whose work takes about that long: one for each core, if the work repays it."""
    count = max(1, min(core_count(), length, int(nanoseconds // SMALLEST_PART_NS)))
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def share(work: Callable[[T], object], parts: Sequence[T]) -> None:
    """Calls `work` for each part, in any order and on any thread."""
    wanted = min(core_count(), len(parts)) - 1
    if wanted < 1 or _thread.is_in_part or (started := time.monotonic()) < _account.rest_until:
        for part in parts:
            work(part)
        return
    job = _Job(work, parts)
    for _ in range(_start_helpers(wanted)):
        _jobs.put(job)
    _account.note(job.finish() - (time.monotonic() - started))


class _Account:
    """The time that sharing has saved of late."""

    credit = _MOST_CREDIT_SECONDS
    rest_until = 0.0

    def note(self, saved: float) -> None:
        self.credit = min(self.credit + saved, _MOST_CREDIT_SECONDS)
        if self.credit < 0:
            self.credit, self.rest_until = _MOST_CREDIT_SECONDS / 4, time.monotonic() + _REST_SECONDS


_account = _Account()


class _Job(Generic[T]):
    def __init__(self, work: Callable[[T], object], parts: Sequence[T]) -> None:
        self._waiting = deque((work, part) for part in parts)
        self._count = len(parts)
        self._outcomes: SimpleQueue[Exception | float] = SimpleQueue()

    def help(self, from_front: bool = False) -> None:
        """Starting from opposite ends, each core mostly gets the rows that its cache holds from the op before."""
        while True:
            try:
                work, part = self._waiting.popleft() if from_front else self._waiting.pop()
            except IndexError:
                return
            try:
                started = time.thread_time()
                work(part)
                self._outcomes.put(time.thread_time() - started)
            except Exception as error:
                self._outcomes.put(error)

    def finish(self) -> float:
        """Returns how long one thread would have taken."""
        try:
            _thread.is_in_part = True
            self.help(from_front=True)
        finally:
            _thread.is_in_part = False
            self._waiting.clear()  # after an interrupt, the helpers stop too
        seconds = 0.0
        for outcome in [self._outcomes.get() for _ in range(self._count)]:
            if isinstance(outcome, Exception):
                raise outcome
            seconds += outcome
        return seconds


def _start_helpers(wanted: int) -> int:
    """Returns how many of them there are. A fork ends them, and a host may refuse them."""
    with _lock:
        _helpers[:] = [each for each in _helpers if each.is_alive()]
        try:
            while len(_helpers) < wanted:
                helper = threading.Thread(target=_help, name="graphwidget arithmetic", daemon=True)
                helper.start()
                _helpers.append(helper)
        except RuntimeError:
            pass
        return min(wanted, len(_helpers))


def _help() -> None:
    np.seterr(all="ignore")
    _thread.is_in_part = True
    while True:
        _jobs.get().help()
