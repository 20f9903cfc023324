"""The parent's end of the child process."""

import os
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from graphwidget.engines.process.messages import STILL_WORKING, Message, receive, send
from graphwidget.errors import RunError

_CLOSING_SECONDS = 2
_LOG_BYTES_SHOWN = 600


class Child:
    def __init__(self, module: str, argument: str, library: str, crash_note: str) -> None:
        """`crash_note` tells the user what a crash of the `library` has cost."""
        self._library, self._crash_note = library, crash_note
        # An empty working folder, so that nothing beside the user's model is imported or found by a relative name.
        folder = tempfile.TemporaryDirectory(prefix="graphwidget-", ignore_cleanup_errors=True)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        search_path = os.pathsep.join(path for path in sys.path if os.path.isabs(path))
        self._process = subprocess.Popen(
            [sys.executable, "-m", module, argument],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=folder.name,
            env={"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "PYTHONPATH": search_path},
            # Ctrl-C is for the parent, which decides what becomes of the child. The second line is for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.stop = weakref.finalize(self, _stop, self._process, self._log, folder)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, header: dict[str, Any], parts: Sequence[bytes], on_wait: Callable[[], None]) -> Message:
        """If `on_wait` raises, or the user interrupts, the child is stopped."""
        try:
            reply = self._exchange((header, parts))
            while reply == STILL_WORKING:
                on_wait()
                reply = self._exchange(None)
            return reply
        except BaseException:
            self.stop()
            raise

    def close(self, politely: bool) -> None:
        """`politely` first gives a cluster the chance to drop this session's state."""
        deadline = time.monotonic() + _CLOSING_SECONDS

        def check_deadline() -> None:
            if time.monotonic() > deadline:
                raise TimeoutError

        with suppress(TimeoutError, RunError):
            if politely and self.is_alive:
                self.ask({"do": "close"}, [], check_deadline)
        self.stop()

    def _exchange(self, request: tuple[dict[str, Any], Sequence[bytes]] | None) -> Message:
        assert self._process.stdin is not None and self._process.stdout is not None
        try:
            if request is not None:
                send(self._process.stdin, *request)
            return receive(self._process.stdout)
        except (EOFError, OSError, ValueError):
            raise self._crash() from None

    def _crash(self) -> RunError:
        code, last_words = self._process.wait(), ""
        with suppress(OSError, ValueError):  # the log is closed once the child is stopped
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_BYTES_SHOWN, 0))
            last_words = self._log.read().decode(errors="replace").strip()
        return RunError(
            f"{self._library}'s process ended with the code {code}. {self._crash_note}\n{last_words}".strip()
        )


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes], folder: "tempfile.TemporaryDirectory[str]") -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        with suppress(OSError):
            if stream is not None:
                stream.close()
    folder.cleanup()
