"""The command line."""

import gc

from graphwidget.cli.commands import main

__all__ = ["main", "script"]

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def script() -> None:
    """`main` in a process of its own, which mostly ends too soon for collecting garbage to pay."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        gc.freeze()
