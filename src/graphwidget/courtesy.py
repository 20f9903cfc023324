"""Keeps work on a second thread from holding up the replies that the user is waiting for."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, get_ident

_SWITCH_SECONDS = 0.00005
_LONGEST_WAIT_SECONDS = 0.3


class _Courtesy:
    """A thread that wants the GIL back waits a whole switch interval, 5 ms by default, after every NumPy call.

    That made opening a scope take seconds while shapes were being inferred, so the interval is short meanwhile.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._workers = 0
        self._usual_seconds = 0.0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._workers += 1
            if self._workers == 1:
                self._usual_seconds = sys.getswitchinterval()
                sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._workers -= 1
                if self._workers == 0:
                    sys.setswitchinterval(self._usual_seconds)


class _RightOfWay:
    """Lets one thread have the interpreter to itself, where the others offer to wait.

    The wait is bounded, since a waiting thread may hold a lock that the first one needs.
    """

    def __init__(self) -> None:
        self._claim: tuple[int, float, Event] | None = None

    @contextmanager
    def taken(self) -> Iterator[None]:
        done = Event()
        self._claim = get_ident(), time.monotonic() + _LONGEST_WAIT_SECONDS, done
        try:
            yield
        finally:
            self._claim = None
            done.set()

    def wait(self) -> None:
        """Cheap enough to call for each node of a long pass."""
        if claim := self._claim:
            thread, deadline, done = claim
            if thread != get_ident():
                done.wait(deadline - time.monotonic())


giving_way = _Courtesy()
right_of_way = _RightOfWay()
