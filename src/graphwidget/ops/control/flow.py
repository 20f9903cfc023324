"""Ops that steer a run. The interpreter carries out those without a kernel."""

from typing import Any

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.context import Ref
from graphwidget.ops.registry import describe, op
from graphwidget.ops.shapes import Known, Site, passes_through, scalars


def common_shape(shapes: list[Shape]) -> Shape:
    """What is true of whichever of the shapes turns up."""
    ranked = [shape for shape in shapes if shape is not None]
    if len(ranked) < len(shapes) or len({len(shape) for shape in ranked}) != 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*ranked, strict=True))


def _merge_shape(site: Site) -> list[Shape]:
    return [common_shape([known.shape for known in site.inputs]), ()]


def _enter_shape(site: Site) -> list[Known]:
    known = site.inputs[0]
    return [known if site.attrs["is_constant"] else Known(known.shape, holds=known.holds)]


describe(
    *kinds.SWITCH,
    family="control",
    summary="Sends its input to output 1 if the predicate is true and to output 0 if not; the other output is dead.",
    shape=lambda site: [site.inputs[0]] * 2,
)
describe(*kinds.MERGE, family="control", summary="Hands on whichever input is not dead.", shape=_merge_shape)
describe(*kinds.ENTER, family="control", summary="Carries a value into a loop.", shape=_enter_shape)
describe(*kinds.EXIT, family="control", summary="Carries a loop's final value out of it.", shape=passes_through(0))
describe(
    *kinds.NEXT_ITERATION,
    family="control",
    summary="Carries a value to the loop's next iteration.",
    shape=passes_through(0),
)
describe("ControlTrigger", family="control", summary="Waits for its control inputs, and runs even if they are dead.")
describe(*kinds.ARGUMENT, family="control", summary="Stands for one of a function's arguments.")
describe(*kinds.RESULT, family="control", summary="Marks one of a function's results.")


@op("NoOp")
def no_op() -> None:
    """Does nothing itself; running it runs its control inputs."""


@op("LoopCond", shape=scalars)
def loop_condition(predicate: Array) -> Array:
    """Marks the value that decides whether a loop goes on."""
    return predicate


@op("RefIdentity", shape=passes_through(0))
def ref_identity(ref: Ref) -> Ref:
    """Hands on a reference to a variable."""
    return ref


@op("RefSelect", shape=lambda site: [common_shape([known.shape for known in site.inputs[1:]])])
def ref_select(index: Array, refs: list[Ref]) -> Ref:
    """Picks one of several references by its position."""
    if index.ndim or not 0 <= index < len(refs):
        raise ValueError(f"the index must be a scalar from 0 to {len(refs) - 1}, but is {index}")
    return refs[int(index)]


@op("Assert")
def assert_true(condition: Array, data: list[Array], *, summarize: int) -> None:
    """Fails the run, showing its other inputs, if the condition is false."""
    if condition.size != 1 or condition.ndim > 1:
        raise ValueError(f"the condition must be a scalar, but has {condition.size} elements")
    if not condition:
        raise ValueError(f"the assertion does not hold: {' '.join(_excerpt(each, summarize) for each in data)}")


def _excerpt(value: Array, count: int) -> str:
    shown = value.ravel() if count < 0 else value.ravel()[:count]
    items = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in shown]
    text = " ".join(items + ["..."] * (shown.size < value.size))
    return f"[{text}]" if value.ndim else text


@op("FakeParam", shape=lambda site: [site.attrs["shape"]])
def fake_param(*, dtype: str, shape: Shape) -> Any:
    """Fills an output of one branch that only the other branch's gradient uses."""
    if dtype in ("resource", "variant"):
        return object()
    return np.full([size or 0 for size in shape or ()], b"" if dtype == "string" else 0, numpy_dtype(dtype))


@op("DeviceIndex", shape=scalars)
def device_index(*, device_names: list[str]) -> Array:
    """Gives the position of the CPU in a list of device types, or the list's length if it is not there."""
    return np.array([*device_names, "CPU"].index("CPU"), np.int32)
