"""What kind of program is running this Python."""

import os
import sys
from typing import Any, Literal

from IPython.core.getipython import get_ipython

Audience = Literal["notebook", "app", "batch", "nobody"]
"""A Jupyter front end; marimo or Voilà, which save no outputs; nbconvert and its like; a script or a terminal."""


def current_shell() -> Any:
    return get_ipython()


def current_cell() -> str | None:
    """The running cell's id, where the front end gives one."""
    metadata = _current_request().get("metadata") or {}
    cell: str | None = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return cell


def current_audience() -> Audience:
    shell = current_shell()
    if getattr(shell, "kernel", None) is None:
        marimo = sys.modules.get("marimo")
        return "app" if marimo and marimo.running_in_notebook() else "nobody"
    if "VOILA_KERNEL_ID" in os.environ:
        return "app"
    # Whoever runs a notebook unattended tells the kernel that nobody can answer `input()`.
    return "batch" if _current_request().get("content", {}).get("allow_stdin") is False else "notebook"


def _current_request() -> dict[str, Any]:
    return getattr(current_shell(), "parent_header", None) or {}
