"""Answers the browser's messages. All that it sends goes from the thread that received one."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from graphwidget.errors import GraphError
from graphwidget.scheduler import Lock, Urgency
from graphwidget.view.protocol import all_requests
from graphwidget.view.view import View

_MOST_REPLIES_KEPT = 100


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


class Dispatcher:
    """The browser sends a list of "requests", or a "poll" for what was not ready, and hears when to poll next.

    The answer to a poll lists the requests still in work, so the browser can tell which were lost, and send them again.
    """

    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        self._send = send
        self._lock = Lock()
        self._working: set[str] = set()
        self._unsent: list[dict[str, Any]] = []
        self._recent: dict[str, dict[str, Any]] = {}
        """A request whose reply was lost must not take effect twice."""

    def receive(self, view: View, message: Any, buffers: Sequence[Any] = ()) -> None:
        """A message with buffers has only one request."""
        listed = message.get("requests", []) if isinstance(message, dict) else None
        if not isinstance(listed, list):
            return
        scheduler, slow = view.scheduler, []
        binary = {"buffers": [bytes(buffer) for buffer in buffers]} if buffers else {}
        with scheduler.serving():
            for each in listed:
                if isinstance(each, dict) and isinstance(each.get("query"), dict) and self._is_new(str(each.get("id"))):
                    name = str(each.get("request"))
                    answering = self._answer(view, each.get("id"), name, each["query"] | binary)
                    if name in all_requests() and all_requests()[name].slow:
                        slow.append(answering)
                    else:
                        next(answering, None)
            if slow and self._unsent:
                self._flush(view)
        scheduler.advance([scheduler.submit(Urgency.ANSWER, answering) for answering in slow])
        self._flush(view, message.get("poll"))

    def invite_poll(self, view: View) -> None:
        """For work that no request started."""
        if (seconds := view.scheduler.seconds_to_next_poll) is not None:
            self._send({"next_poll_ms": 1000 * seconds})

    def _is_new(self, key: str) -> bool:
        with self._lock:
            if key in self._recent:
                self._unsent.append(self._recent[key])
            elif key not in self._working:
                self._working.add(key)
                return True
            return False

    def _answer(self, view: View, request_id: Any, name: str, query: Mapping[str, Any]) -> Iterator[None]:
        try:
            reply = {"id": request_id, **outcome_of(view, name, query)}
        except KeyboardInterrupt:
            reply = {"id": request_id, "error": "The kernel was interrupted."}
        view.scheduler.note_request()
        with self._lock:
            self._working.discard(str(request_id))
            self._unsent.append(reply)
            self._recent[str(request_id)] = reply
            if len(self._recent) > _MOST_REPLIES_KEPT:
                del self._recent[next(iter(self._recent))]
        yield from ()

    def _flush(self, view: View, poll: Any = None) -> None:
        with self._lock:
            replies, self._unsent, working = self._unsent, [], list(self._working)
        # Python has a run's results before the browser shows them.
        view.scheduler.collect()
        seconds = view.scheduler.seconds_to_next_poll
        if seconds is None and working:  # it ended just now
            seconds = 0
        polled = {} if poll is None else {"poll": poll, "working": working}
        self._send({"replies": replies, "next_poll_ms": None if seconds is None else 1000 * seconds, **polled})
