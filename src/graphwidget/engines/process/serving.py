"""The child's end of the pipe."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import IO

from graphwidget.engines.process.messages import STILL_WORKING, Message, receive, send

_REPORT_SECONDS = 0.05


class Replies:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._lock = pipe, threading.Lock()
        self.is_due = False

    def send(self, message: Message) -> None:
        with self._lock:
            self.is_due = False
            send(self._pipe, *message)

    def keep_reporting(self) -> None:
        """Ends the process once the parent has gone, even during an endless run."""
        try:
            while True:
                time.sleep(_REPORT_SECONDS)
                with self._lock:
                    if self.is_due:
                        send(self._pipe, *STILL_WORKING)
        finally:
            os._exit(0)


def serve(start: Callable[[], object]) -> None:
    """`start` makes the worker. A request names one of its methods, which takes the header and the parts."""
    replies = Replies(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever the library prints must stay out of the replies
    threading.Thread(target=replies.keep_reporting, daemon=True).start()
    worker = None
    while True:
        try:
            # Only this thread reads: on Windows, loading a library hangs while another thread waits on stdin.
            header, parts = receive(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        replies.is_due = True
        try:
            worker = worker or start()
            replies.send(getattr(worker, header["do"])(header, parts))
        except Exception as error:
            node = getattr(getattr(error, "node_def", None), "name", "")
            replies.send(({"error": str(getattr(error, "message", error)), "node": node}, []))
