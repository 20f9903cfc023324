"""Gives each request from the browser one reply."""

import math
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from graphwidget.courtesy import giving_way, right_of_way
from graphwidget.errors import GraphError
from graphwidget.view.protocol import all_requests
from graphwidget.view.view import View

_WORKERS = 2
_GATHERING_SECONDS = 0.025


def outcome_of(view: View, name: str, query: Mapping[str, Any]) -> dict[str, Any]:
    """A request's "reply", or its "error"."""
    if name not in all_requests():
        return {"error": "This kernel's graphwidget does not know that request."}
    try:
        return {"reply": all_requests()[name].handler(view, query)}
    except GraphError as error:
        return {"error": str(error)}
    except Exception as error:  # the browser would otherwise wait for ever
        summary = f"graphwidget failed with {type(error).__name__}: {error}"
        return {"error": summary, "traceback": traceback.format_exc()}


class _Outbox:
    """Gathers replies into few messages, since a host drops those past 1,000 a second."""

    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        self._send = send
        self._lock = threading.RLock()
        self._replies: list[dict[str, Any]] = []
        self._timer: threading.Timer | None = None
        self._last_sent = -math.inf

    def add(self, reply: dict[str, Any], *, more_follow: bool) -> None:
        with self._lock:
            self._replies.append(reply)
            if not more_follow and time.monotonic() - self._last_sent > _GATHERING_SECONDS:
                self.flush()
            elif self._timer is None:
                self._timer = threading.Timer(_GATHERING_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self, *last: dict[str, Any]) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            replies, self._replies, self._timer = [*self._replies, *last], [], None
            if replies:
                self._last_sent = time.monotonic()
                self._send({"replies": replies})


class Dispatcher:
    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        self._outbox = _Outbox(send)
        self._worker = ThreadPoolExecutor(_WORKERS, "graphwidget request")
        self._unfinished: set[Future[None]] = set()
        self._last_active = -math.inf

    @property
    def idle_seconds(self) -> float:
        """How long it is since the browser last waited for a reply."""
        return 0 if self._unfinished else time.monotonic() - self._last_active

    def receive(self, view: View, message: Any, buffers: Sequence[Any] = ()) -> None:
        """A message has a list of "requests". One that comes with buffers has only one."""
        listed = message.get("requests") if isinstance(message, dict) else None
        if not isinstance(listed, list):
            return
        self._last_active = time.monotonic()
        binary = {"buffers": [bytes(buffer) for buffer in buffers]} if buffers else {}
        asked = [
            (each.get("id"), str(each.get("request")), each["query"] | binary)
            for each in listed
            if isinstance(each, dict) and isinstance(each.get("query"), dict)
        ]
        quick = [each for each in asked if not _is_slow(each[1])]
        for position, each in enumerate(quick, 1):
            with right_of_way.taken():
                reply = self._reply(view, *each)
            if position < len(quick):
                self._outbox.add(reply, more_follow=True)
            else:
                self._outbox.flush(reply)
        for each in asked:
            if _is_slow(each[1]):
                future = self._worker.submit(self._answer_slowly, view, *each)
                self._unfinished.add(future)
                future.add_done_callback(self._unfinished.discard)

    def _answer_slowly(self, view: View, request_id: Any, name: str, query: Mapping[str, Any]) -> None:
        with giving_way():
            right_of_way.wait()
            reply = self._reply(view, request_id, name, query)
        self._outbox.add(reply, more_follow=False)

    def _reply(self, view: View, request_id: Any, name: str, query: Mapping[str, Any]) -> dict[str, Any]:
        outcome = outcome_of(view, name, query)
        self._last_active = time.monotonic()
        return {"id": request_id, **outcome}

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)


def _is_slow(name: str) -> bool:
    return name in all_requests() and all_requests()[name].slow
