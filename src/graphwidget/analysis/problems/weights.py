"""The problems of variables and of their values."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphwidget.analysis.problems.problem import Finding, Problem
from graphwidget.errors import GraphError
from graphwidget.model import kinds
from graphwidget.model.constants import stored_key
from graphwidget.model.dtypes import Array, dtype_name
from graphwidget.model.model import Model
from graphwidget.model.tensors import is_mostly_padding, listed_values
from graphwidget.model.variables import Variable, source_of
from graphwidget.model.weights import NoWeights

_MOST_VALUES_IN_MASK = 2
"""An infinity among so few other values is there on purpose, as in an attention mask or a list of bounds."""


def variable_problems(model: Model) -> list[Problem]:
    """Variables that the checkpoint lacks or holds in another shape. Reads only its index."""
    if isinstance(model.weights, NoWeights):
        return []
    variables = model.variables.values()
    return [Problem(*finding, each.name) for each in variables for finding in variable_findings(model, each)]


def variable_findings(model: Model, variable: Variable) -> Iterator[Finding]:
    if variable.problem is None:
        return
    source = source_of(variable)
    if source is None or source.key not in model.weights.entries:
        yield "missing variable", variable.problem
    elif variable.problem == model.weights.fault(source.key, source.region):
        yield "unreadable weights", variable.problem
    else:
        yield "mismatched variable", variable.problem


def weight_problems(model: Model) -> Sequence[Problem]:
    """NaNs, infinities and corrupt data. Reads every variable and constant, one at a time, and only once."""
    return model.derive(_weight_problems)


def weight_check_verdict(model: Model) -> str:
    """What it means that `weight_problems` has found nothing."""
    stored = sum(each.key is not None for each in model.variables.values())
    if model.variables and not stored:
        return (
            "The weights were not checked, because no variable has a stored value. Open the model with its checkpoint."
        )
    stored += len(model.body.nodes_with_op(kinds.STORED_CONSTANT))
    if not stored and not any(_is_float_array(model, node) for node in model.body.nodes_with_op(kinds.CONSTANT)):
        return "This graph has no weights to check."
    lacking = sum(each.problem is not None for each in model.variables.values())
    unchecked = f" Of the variables, {lacking:,} had no usable value to check." if lacking else ""
    return f"No NaN, infinity or corrupt data in the stored values.{unchecked}"


def _is_float_array(model: Model, node: int) -> bool:
    attr = model.body.attrs(node).proto("value")
    return attr is not None and len(attr.tensor.tensor_shape.dim) > 0 and "float" in dtype_name(attr.tensor.dtype)


def _weight_problems(model: Model) -> Sequence[Problem]:
    body = model.body
    stored = [each.node for each in model.variables.values() if each.key is not None]
    problems = []
    for node in stored + body.nodes_with_op(kinds.CONSTANT):
        name, is_constant = body.names[node], body.ops[node] in kinds.CONSTANT
        try:
            value = _constant_weights(model, node) if is_constant else model.variables[name].value
        except GraphError as error:
            problems.append(Problem("unreadable weights", f'"{name}" cannot be read. {error}', name))
            continue
        if value is not None and (fault := _non_finite(value, is_constant)):
            problems.append(Problem("non-finite weights", f'"{name}" has {fault}.', name))
    return tuple(problems)


def _constant_weights(model: Model, node: int) -> Array | None:
    """None for a constant that stores one number at most, such as a fill value."""
    if (key := stored_key(model.body, node)) is not None:
        return model.weights.read(key)
    attr = model.body.attrs(node).proto("value")
    if attr is None or not attr.tensor.tensor_shape.dim:
        return None
    tensor = attr.tensor
    if is_mostly_padding(tensor):
        return listed_values(tensor) if len(listed_values(tensor)) > 1 else None
    listed = len(tensor.float_val) + len(tensor.double_val) + len(tensor.half_val)
    value: Array | None = model.body.attrs(node)["value"] if listed > 1 or tensor.tensor_content else None
    return value


def _non_finite(value: Array, is_constant: bool) -> str | None:
    # NumPy gives bfloat16 and the 8-bit floats the kind "V".
    if value.dtype.kind not in "fcV" or (finite := np.isfinite(value)).all():
        return None
    nans = int(np.isnan(value).sum())
    infinities = value.size - int(finite.sum()) - nans
    if is_constant and not nans and len(np.unique(value[finite])) <= _MOST_VALUES_IN_MASK:
        return None
    counts = [f"{count:,} {word}" for count, word in ((nans, "NaN"), (infinities, "infinite")) if count]
    return f"{' and '.join(counts)} among its {value.size:,} values"
