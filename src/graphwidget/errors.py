"""Errors that a user's file, name or value can cause. Each says what happened, to what, and what to do next."""

import difflib
import heapq
import inspect
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager

_MOST_NAMES_COMPARED = 300


class GraphError(Exception):
    """Base class of every error that a user's file, name or value can cause."""


class UnknownNameError(GraphError, KeyError):
    """A node, tensor, scope or key that the graph does not have."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the message


class RunError(GraphError):
    """A run failed. `node` is the path of the node at fault, where there is one."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node


class UninitializedWarning(UserWarning):
    """A run used variables that were set by their initializers, not restored from a checkpoint."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Points at the user's own line."""
    depth, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("graphwidget."):
        depth, frame = depth + 1, frame.f_back
    warnings.warn(message, category, stacklevel=depth)


@contextmanager
def needs_package(package: str, purpose: str = "this op") -> Iterator[None]:
    """Goes around the import of a package that is loaded on first use, and that a host such as Pyodide may lack."""
    try:
        yield
    except ImportError as error:
        advice = install_advice(package)
        raise GraphError(f"{package} is needed for {purpose}, and cannot be imported. {advice}") from error


def install_advice(package: str) -> str:
    if sys.platform != "emscripten":
        return f"Install it with `pip install {package}`."
    if package == "tensorflow" or "graphwidget[" in package:  # every extra is compiled code that Pyodide lacks
        return "It has no build for the browser, so this works only in Python on a computer."
    return f"Run `%pip install {package}` in a cell, and try again."


def near_names(name: str, known: Collection[str]) -> list[str]:
    """Up to three of `known` that resemble `name`, closest first."""
    wanted = name.lower()
    candidates = known
    if len(known) > _MOST_NAMES_COMPARED:
        # difflib takes seconds on a large graph, so shortlist by shared fragments first.
        step = max(1, len(wanted) // 8)
        fragments = {wanted[start : start + 3] for start in range(0, len(wanted), step)}

        def resemblance(candidate: str) -> tuple[int, int]:
            return sum(map(candidate.lower().__contains__, fragments)), -abs(len(candidate) - len(name))

        candidates = heapq.nlargest(_MOST_NAMES_COMPARED, known, key=resemblance)
    same_ending = [each for each in candidates if f"/{each.lower()}".endswith(f"/{wanted}")]
    close = difflib.get_close_matches(name, candidates)
    return list(dict.fromkeys(sorted(same_ending, key=len) + close))[:3]


def unknown_name(kind: str, name: object, where: str, known: Collection[str], suffix: str = "") -> UnknownNameError:
    """The error for a failed look-up. `suffix` follows every name in the message, such as a tensor's ":0"."""
    near = " or ".join(f'"{each}{suffix}"' for each in near_names(str(name), known))
    return UnknownNameError(f'No {kind} "{name}{suffix}" in {where}.' + (f" Did you mean {near}?" if near else ""))
