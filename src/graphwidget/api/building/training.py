"""Backward passes, and the optimizers that apply them."""

from collections.abc import Sequence
from typing import Any

from graphwidget.api.building.contents import Contents
from graphwidget.api.building.operators import shape_of
from graphwidget.api.building.values import Value, Written
from graphwidget.api.building.variables import add_slot, add_variable
from graphwidget.api.building.writer import Writer
from graphwidget.errors import GraphError
from graphwidget.model.tensors import shape_text
from graphwidget.ops.shapes import Known
from graphwidget.rewrite.gradients import add_gradients
from graphwidget.rewrite.gradients.dependence import Dependence

# What TensorFlow calls each optimizer, and its settings with their defaults.
OPTIMIZERS: dict[str, tuple[str, dict[str, float]]] = {
    "descent": ("GradientDescent", {}),
    "momentum": ("Momentum", {"momentum": 0.9}),
    "adam": ("Adam", {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}),
}


def gradients(contents: Contents, of: Value, to: Sequence[Value]) -> list[Value]:
    writer = contents.writer
    if writer.block is not None:
        raise GraphError(
            f'A backward pass cannot be added inside "{writer.block.name}". Take the gradient of its result instead.'
        )
    for each in (of, *to):
        writer.way_from(each.written)
    if contents.base.functions:
        contents.open_calls([])
    first = len(writer.graph_def.node)
    with writer.rewriting():
        found = add_gradients(writer.tracer, of.tensor_name, [each.tensor_name for each in to])
    # Each gets a node whose name says whose gradient it is, and so can be found in the picture.
    scope = writer.graph_def.node[first].name.rpartition("/")[0]
    results = []
    with writer.within(None), writer.scope(f"{scope}/"):
        for tensor, source in zip(found, to, strict=True):
            known = Known(shape_of(writer, source))
            given = Value(tensor.name, tensor.dtype, Written(tensor.node, "", None), known)
            results.append(writer.op("Identity", given, name=f"{source.node.lstrip('_')}_gradient"))
    return results


def variables_behind(contents: Contents, loss: Value, candidates: Sequence[Value]) -> list[Value]:
    """Those that the loss varies with."""
    model = contents.current()
    tensors = {each: model.body.find_tensor(each.tensor_name) for each in candidates}
    path = Dependence(model).between(model.body, tensors.values(), [model.body.find_tensor(loss.tensor_name)])
    return [each for each, tensor in tensors.items() if tensor in path]


def minimize(
    contents: Contents,
    loss: Value,
    variables: Sequence[Value],
    optimizer: str,
    settings: dict[str, Any],
    name: str | None,
) -> Written:
    """`settings` has the learning rate, and then all of the optimizer's own."""
    writer, title = contents.writer, OPTIMIZERS[optimizer][0]
    slopes = gradients(contents, loss, variables)
    powers = []
    if optimizer == "adam":
        for key in ("beta1", "beta2"):
            powers.append(add_variable(contents, settings[key], "float32", f"{key}_power", False))
    slot_count = {"descent": 0, "momentum": 1, "adam": 2}[optimizer]
    slots = [[add_slot(contents, each, title) for _ in range(slot_count)] for each in variables]
    with writer.scope(name or title) as scope:
        numbers = [_scalar(writer, key, value, slopes[0].dtype) for key, value in settings.items()]
        # An update changes its variable in place, so none may start while a gradient could still read one.
        ready = writer.awaited
        if len(slopes) > 1:
            with writer.within(None, [*ready, *(each.node for each in slopes)]):
                ready = (writer.add("NoOp", name="gradients_ready").name,)
        updates = []
        for variable, slope, own in zip(variables, slopes, slots, strict=True):
            with writer.scope(f"update_{variable.node}"):
                scalars = [_cast(writer, writer.tensor(each), slope.dtype) for each in (*powers, *numbers)]
                rest = [scalars[0], slope, scalars[1]] if optimizer == "momentum" else [*scalars, slope]
                op = f"{'' if variable.is_ref else 'Resource'}Apply{title}"
                with writer.within(None, ready):
                    updates.append(writer.add(op, [variable, *own, *rest]).name)
        with writer.within(None, updates):
            for power, beta in zip(powers, numbers[1:], strict=False):
                advanced = writer.op("Mul", power, _cast(writer, beta, power.dtype), name="mul")
                updates.append(writer.op("Assign", power, advanced).node)
        with writer.within(None, updates):
            step = writer.add("NoOp", name=scope)
    contents.add_to_collection("train_op", step)
    return step


def _scalar(writer: Writer, key: str, given: Any, dtype: str) -> Value:
    value = writer.tensor(given, dtype, key)
    if value.shape or "float" not in value.dtype:
        raise GraphError(f"`{key}` takes one float, but got {value.dtype} ({shape_text(value.shape)}).")
    return value


def _cast(writer: Writer, value: Value, dtype: str) -> Value:
    return value if value.dtype == dtype else writer.op("Cast", value, DstT=dtype)
