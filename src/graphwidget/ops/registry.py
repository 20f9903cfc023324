"""Everything that we know about each op type.

A kernel is a plain function. It takes one positional argument per input_arg of the OpDef (a list for a list
argument, a `Ref` for a reference argument), and as keywords those attrs that it names. A keyword named `context`
gets the `Context`. It returns one value per output_arg (a tuple if there are several, a list for a list argument).
It never changes or keeps ownership of an input array, and may return a view of one. It raises ValueError for
inputs that TensorFlow rejects, and NotImplementedError for what TensorFlow accepts but it does not.
The first line of its docstring is the op's explanation, which users see.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_args

from graphwidget.ops.shapes import CostRule, ShapeRule

Family = Literal["scalar", "array", "matrix", "neural", "state", "checkpoint", "queue", "control", "data"]
"""Also the name of the folder that holds the family's ops."""

FAMILY_TITLES: Mapping[Family, str] = {
    "scalar": "scalar",
    "array": "array",
    "matrix": "matrix",
    "neural": "neural net",
    "state": "state",
    "checkpoint": "save and restore",
    "queue": "queue and synchronisation",
    "control": "control flow",
    "data": "input, text and summary",
}

Kernel = Callable[..., Any]
K = TypeVar("K", bound=Kernel)


@dataclass(frozen=True)
class Op:
    name: str
    family: Family
    summary: str
    kernel: Kernel | None
    """None for an op that is only described, or that the interpreter carries out itself."""
    shape: ShapeRule | None = None
    cost: CostRule | None = None
    ignores: Sequence[str] = ()
    """Attrs that cannot change the result. Every other attr must be a dtype, a list length or a kernel keyword."""


_OPS: dict[str, Op] = {}


def _register(entry: Op) -> None:
    if _OPS.setdefault(entry.name, entry) is not entry:
        raise RuntimeError(f"{entry.name} is registered twice")


def op(
    *names: str,
    shape: ShapeRule | None = None,
    cost: CostRule | None = None,
    ignores: Sequence[str] = (),
    family: Family | None = None,
    summary: str | None = None,
) -> Callable[[K], K]:
    """Registers a kernel for each name. The family defaults to its folder, and the summary to its docstring."""

    def register(kernel: K) -> K:
        own_family = family or cast(Family, kernel.__module__.split(".")[2])
        explanation = summary or (inspect.getdoc(kernel) or "").partition("\n")[0]
        for name in names:
            _register(Op(name, own_family, explanation, kernel, shape, cost, ignores))
        return kernel

    return register


def describe(*names: str, family: Family, summary: str, shape: ShapeRule | None = None) -> None:
    """Registers ops that have no kernel."""
    for name in names:
        _register(Op(name, family, summary, None, shape))


def import_families(*, gradients: bool) -> None:
    """Imports either the files of gradient rules, which few runs need, or all the others."""
    for family in get_args(Family):
        package = importlib.import_module(f"graphwidget.ops.{family}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if module.name.endswith("_gradients") == gradients:
                importlib.import_module(module.name)


@cache
def all_ops() -> Mapping[str, Op]:
    import_families(gradients=False)
    for entry in list(importlib.import_module("graphwidget.ops.tflite").tflite_ops(_OPS)):
        _OPS.setdefault(entry.name, entry)
    return _OPS
