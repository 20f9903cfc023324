"""Decides when a widget's background work runs. Only the arithmetic in `cores` has other threads.

Work is an iterator, and each `next` is one step. With threads, each urgency has workers of its own. Without, as in
Pyodide, steps are taken while a message from the browser is being answered.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[None, None, T]


class Urgency(IntEnum):
    """Most urgent first. A quick request comes before all of these, on the thread that received it."""

    ANSWER = 0
    RUN = 1
    DELIVERY = 2
    SNAPSHOT = 3


_MOST_WORKERS = Counter([*Urgency, Urgency.ANSWER])
"""Two for answers, so that one long analysis does not hold up all the others."""
_GRACE_SECONDS = 0.015
"""Most slow answers take less, and so need no second message."""
_SLICE_SECONDS = 0.05
"""How long one message may work when there are no threads."""
_QUIET_SECONDS = 0.15
"""Requests come in bursts, so the snapshot waits for this long after one."""
_OVERDUE_SECONDS = 0.5
_SOONEST_POLL_SECONDS, _LATEST_POLL_SECONDS = 0.005, 0.25
_POLL_DURING_A_RUN_SECONDS = 2.0
"""The Run tab's questions about progress collect the news meanwhile."""
_SHORTEST_TURN_SECONDS, _LONGEST_TURN_SECONDS = 0.0005, 0.005
_LONGEST_PAUSE_SECONDS = 0.3
"""A paused worker may hold a lock of Python's own, such as an import's, that the request needs."""


class _ThisThread(threading.local):
    turn_ends = math.inf
    """When a worker next lets go of the interpreter. Other threads never do."""
    naps = True
    """A run does not: naps took a fifth of its time or more, and numpy lets go of the interpreter anyway."""
    locks_held = 0


# There is one interpreter lock, so the workers of every widget give way to a request to any of them.
_thread = _ThisThread()
_traffic = threading.Condition()
_serving: dict[object, float] = {}
"""When the workers stop waiting for each request that is being answered."""
_blocked: set[object] = set()
"""Stands for each thread that waits for a Lock."""


def checkpoint() -> None:
    """Lets requests go first. It is cheap enough to call for each node of a long pass."""
    if (started := time.monotonic()) < _thread.turn_ends:
        return
    if _thread.naps:  # or the thread that brings a request waits 5 ms for the interpreter after each system call
        time.sleep(1e-6)
    # When a cell keeps the interpreter for long, take as long a turn.
    turn = min(max(time.monotonic() - started, _SHORTEST_TURN_SECONDS), _LONGEST_TURN_SECONDS)
    with _traffic:
        while not (_thread.locks_held and _blocked):
            if (seconds := max(_serving.values(), default=0) - time.monotonic()) <= 0:
                break
            _traffic.wait(seconds)
    _thread.turn_ends = time.monotonic() + turn


class Lock:
    """Guards what cells, requests and workers share. Its holder never pauses while another thread waits."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            waiter = object()
            try:
                with _traffic:
                    _blocked.add(waiter)
                    _traffic.notify_all()
                self._lock.acquire()
            finally:
                _blocked.discard(waiter)
        _thread.locks_held += 1

    def __exit__(self, *_: object) -> None:
        _thread.locks_held -= 1
        self._lock.release()


def finish(steps: Steps[T]) -> T:
    """Takes every step here and now."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result


@dataclass(eq=False)
class Task:
    urgency: Urgency
    steps: Iterator[None]
    due: float
    is_stepping: bool = False


class Scheduler:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._tasks: list[Task] = []
        self._workers: Counter[Urgency] = Counter()
        self._has_threads = True
        self._is_closed = False
        self._last_request = -math.inf
        self._deliveries: dict[str, tuple[Callable[[], None], Task]] = {}
        self._delivering = Lock()

    def submit(self, urgency: Urgency, steps: Iterator[None], delay: float = 0) -> Task:
        """Tasks of one urgency start in the order given."""
        task = Task(urgency, steps, time.monotonic() + delay)
        with self._changed:
            if not self._is_closed:
                self._tasks.append(task)
                self._start_worker(urgency)
                self._changed.notify_all()
        return task

    def reschedule(self, task: Task, delay: float) -> None:
        with self._changed:
            task.due = time.monotonic() + delay
            self._changed.notify_all()

    def cancel(self, task: Task) -> None:
        """It takes no further step."""
        with self._changed:
            if task in self._tasks:
                self._tasks.remove(task)
                self._changed.notify_all()

    def deliver(self, key: str, action: Callable[[], None]) -> None:
        """Does something that the browser must hear of, in place of any earlier action with that key.

        Some hosts drop what a worker sends, so the action waits for the browser's next message. If that is long in
        coming, as while a cell runs, a worker tries it too. It must therefore be safe to repeat.
        """
        with self._changed:
            if not self._is_closed:
                earlier = self._deliveries.get(key)
                if earlier and earlier[1] in self._tasks and not earlier[1].is_stepping:
                    self._deliveries[key] = action, earlier[1]
                else:
                    self._deliveries[key] = action, self.submit(Urgency.DELIVERY, self._try(key), _OVERDUE_SECONDS)

    def collect(self) -> None:
        """Carries out the deliveries. Only for a thread whose messages are sure to arrive."""
        with self.serving(), self._delivering:
            with self._changed:
                due, self._deliveries = self._deliveries, {}
            for action, attempt in due.values():
                self.cancel(attempt)
                with _logged():
                    action()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Workers pause meanwhile."""
        request = object()
        with _traffic:
            _serving[request] = time.monotonic() + _LONGEST_PAUSE_SECONDS
        try:
            yield
        finally:
            with _traffic:
                del _serving[request]
                _traffic.notify_all()

    def note_request(self) -> None:
        self._last_request = time.monotonic()

    def advance(self, awaited: list[Task]) -> None:
        """Spends a moment of the calling thread on the work: waiting for those tasks or, with no threads, stepping."""
        if self._has_threads:
            with self._changed:
                self._changed.wait_for(lambda: set(self._tasks).isdisjoint(awaited), _GRACE_SECONDS)
            return
        deadline = time.monotonic() + _SLICE_SECONDS
        while time.monotonic() < deadline:
            ready = [task for task in self._tasks if self._seconds_until(task) <= 0 and not task.is_stepping]
            if not ready:
                break
            self._step(min(ready, key=lambda task: task.urgency))

    @property
    def seconds_to_next_poll(self) -> float | None:
        """When the browser should ask for news. None if there will be none."""
        with self._changed:
            if self._deliveries:
                return 0
            if not self._has_threads:
                waits = [max(0, self._seconds_until(task)) for task in self._tasks]
                return min(waits, default=None)
            # The longer an answer has taken, the less a further wait matters.
            ages = [time.monotonic() - task.due for task in self._tasks if task.urgency == Urgency.ANSWER]
            if not ages and any(task.urgency == Urgency.RUN for task in self._tasks):
                return _POLL_DURING_A_RUN_SECONDS
            soonest = min([_LATEST_POLL_SECONDS, *(age / 8 for age in ages)])
            return max(soonest, _SOONEST_POLL_SECONDS) if self._tasks else None

    def close(self) -> None:
        with self._delivering, self._changed:
            self._is_closed = True
            self._tasks, self._deliveries = [], {}
            self._changed.notify_all()

    def _try(self, key: str) -> Iterator[None]:
        with self._delivering:
            if delivery := self._deliveries.get(key):
                delivery[0]()
        yield from ()

    def _seconds_until(self, task: Task) -> float:
        now = time.monotonic()
        if task.urgency != Urgency.SNAPSHOT:
            return task.due - now
        if any(other.urgency <= Urgency.RUN for other in self._tasks):
            return _QUIET_SECONDS
        return max(task.due, self._last_request + _QUIET_SECONDS) - now

    def _start_worker(self, urgency: Urgency) -> None:
        if self._has_threads and self._workers[urgency] < _MOST_WORKERS[urgency]:
            name = f"graphwidget {urgency.name.lower()}"
            try:
                threading.Thread(target=self._work, args=(urgency,), name=name, daemon=True).start()
                self._workers[urgency] += 1
            except RuntimeError:
                self._has_threads = False

    def _work(self, urgency: Urgency) -> None:
        _thread.turn_ends, _thread.naps = 0, urgency != Urgency.RUN
        while task := self._take(urgency):
            checkpoint()
            self._step(task)

    def _take(self, urgency: Urgency) -> Task | None:
        """Waits for a task to be due. With none left the worker ends, so an idle widget has no thread."""
        with self._changed:
            while own := [task for task in self._tasks if task.urgency == urgency and not task.is_stepping]:
                if task := next((task for task in own if self._seconds_until(task) <= 0), None):
                    task.is_stepping = True
                    return task
                self._changed.wait(min(map(self._seconds_until, own)))
            self._workers[urgency] -= 1
            return None

    def _step(self, task: Task) -> None:
        task.is_stepping, goes_on = True, False
        try:
            with _logged():
                goes_on = next(task.steps, task) is not task
        finally:
            if not goes_on:
                self.cancel(task)
            task.is_stepping = False


@contextmanager
def _logged() -> Iterator[None]:
    """The rest of the widget works on, so a failure here must not end a worker or fail a cell."""
    try:
        yield
    except Exception:
        logging.getLogger("graphwidget").exception("A widget's background work failed.")
