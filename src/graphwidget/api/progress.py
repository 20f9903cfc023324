"""Says how far slow work has come."""

import sys
import time
from typing import Any

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.2


class ProgressLine:
    """One line in a notebook or terminal, which appears only if the work is slow and goes when it ends."""

    def __init__(self) -> None:
        self._next_update = time.monotonic() + _QUIET_SECONDS
        self._shown = ""
        self._display: Any = None

    def report(self, doing: str, fraction: float | None) -> None:
        if (now := time.monotonic()) >= self._next_update:
            self._next_update = now + _SECONDS_BETWEEN_UPDATES
            self._show(f"{doing}..." if fraction is None else f"{doing}: {fraction:.0%}")

    def close(self) -> None:
        if self._shown:
            self._show("")

    def _show(self, text: str) -> None:
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            bundle = {"text/plain": text} if text else {"text/plain": "", "text/html": ""}
            if self._display is None:
                self._display = ipython.display.display(bundle, raw=True, display_id=True)
            else:
                self._display.update(bundle, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r{text.ljust(len(self._shown))}\r", end="", file=sys.stderr, flush=True)
        self._shown = text
