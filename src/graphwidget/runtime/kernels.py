"""Chooses what carries out each task: the interpreter itself, a registered kernel, or the user's function."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.attrs import FunctionRef
from graphwidget.model.conversion import natural_array
from graphwidget.model.declared_layers import OPAQUE_ATTR
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import shape_text
from graphwidget.ops.binding import Binding, bind, fit, kernel_keywords
from graphwidget.ops.context import Context
from graphwidget.ops.control.variants import VARIANT_KERNELS
from graphwidget.ops.registry import all_ops
from graphwidget.runtime.dataflow import Facts
from graphwidget.runtime.pruning import INLINED_CALL, Task

CustomOps = Mapping[str, Callable[..., Any]]

FORWARDING_OPS = kinds.ENTER | kinds.EXIT | kinds.NEXT_ITERATION | kinds.ARGUMENT | kinds.RESULT
INTERPRETED_OPS = FORWARDING_OPS | kinds.SWITCH | kinds.MERGE | {"ControlTrigger"}


def switch(value: Any, predicate: Array) -> tuple[Any, Any]:
    if predicate.ndim:
        raise ValueError(f"the predicate must be a scalar, but has the shape {shape_text(predicate.shape)}")
    return (None, value) if predicate else (value, None)


def merge(*values: Any) -> tuple[Any, Any]:
    for position, value in enumerate(values):
        if value is not None:
            return value, np.array(position, np.int32)
    return None, None


def forward(value: Any) -> Any:
    return value


def _interpreted(task: Task) -> Binding:
    if task.op in kinds.MERGE:
        return Binding(merge, None, (False, False))
    if task.op == "ControlTrigger":
        return Binding(lambda: None, None, ())
    expected = 2 if task.op in kinds.SWITCH else 1
    if len(task.inputs) != expected:
        raise ValueError(f"it has {len(task.inputs)} inputs where {task.op} takes {expected}")
    return Binding(switch, None, (False, False)) if task.op in kinds.SWITCH else Binding(forward)


def custom_key(task: Task, custom: Collection[str]) -> str | None:
    """An opaque Keras layer also goes by its own name, since two Lambdas are one op and differ in what they do."""
    body = task.instance.body
    if (
        custom
        and (layer := body.names[task.node].rpartition("/")[0]) in custom
        and OPAQUE_ATTR in body.node_def(task.node).attr
    ):
        return layer
    return task.op if task.op in custom else None


def is_pure(task: Task, facts: Facts, custom: CustomOps) -> bool:
    """Whether the outputs depend on nothing but the inputs, and running it changes nothing."""
    entry = all_ops().get(task.op)
    if entry is None or entry.kernel is None or task.op in custom or facts.op_def is None:
        return False
    return not (facts.op_def.is_stateful or facts.ref_inputs or "context" in kernel_keywords(entry.kernel).named)


def choose_kernel(task: Task, facts: Facts, custom: CustomOps, context: Context) -> Binding:
    """Raises ValueError if the node does not fit its op."""
    if task.op == INLINED_CALL:
        return Binding(lambda *results: results, None, (True,))
    if task.op in INTERPRETED_OPS:
        return _interpreted(task)
    if (key := custom_key(task, custom)) is not None:
        return _bind_custom(custom[key], task, facts)
    if facts.op_def is not None and facts.op_def.source == "function":
        function = FunctionRef(task.op, {})
        return Binding(lambda *arguments: context.call(function, arguments), None, (True,))
    kernel = all_ops()[task.op].kernel
    if task.op in VARIANT_KERNELS and facts.attrs is not None and facts.attrs.get("T") == "variant":
        kernel = VARIANT_KERNELS[task.op]
    assert kernel is not None  # the allowlist was checked
    return bind(kernel, task.instance.body, task.node, context, facts.attrs)


def _bind_custom(function: Callable[..., Any], task: Task, facts: Facts) -> Binding:
    attrs = task.instance.body.attrs(task.node) if facts.attrs is None else facts.attrs
    argument_count = len(task.inputs if facts.op_def is None else facts.op_def.input_arg)
    settings = {name: attrs[name] for name in _wanted_attrs(function, argument_count, list(attrs))}

    def call(*arguments: Any) -> Any:
        return function(*map(_read_only, arguments), **settings)

    count = len(facts.dtypes)
    grouped = Binding(call) if facts.op_def is None else fit(call, facts.op_def, attrs, len(task.inputs))

    def outputs(*inputs: Any) -> list[Any]:
        returned = call(*(inputs if grouped.pickers is None else [list(inputs)[each] for each in grouped.pickers]))
        results = _flat_results(returned, grouped.output_is_list, count) if count else []
        # An unknown op may have outputs past the last that the graph uses.
        if len(results) < count or (len(results) > count and facts.op_def is not None):
            raise ValueError(f"the function for {task.op} returned {len(results)} values for {count} outputs")
        return [_owned(result, dtype) for result, dtype in zip(results, facts.dtypes, strict=False)]

    return Binding(outputs, None, (True,))


def _flat_results(returned: Any, is_list: Sequence[bool], count: int) -> list[Any]:
    if len(is_list) > 1 and any(is_list):
        pairs = zip(returned, is_list, strict=True)
        return [item for result, several in pairs for item in (result if several else [result])]
    several = isinstance(returned, tuple) or (isinstance(returned, list) and (count > 1 or any(is_list)))
    return list(returned) if several else [returned]


def _wanted_attrs(function: Callable[..., Any], argument_count: int, available: list[str]) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # built into Python or NumPy
        return []
    if isinstance(function, np.ufunc):
        return []
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    taken = {each.name for each in positional[:argument_count]}
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return [name for name in available if not name.startswith("_") and name not in taken]
    return [each.name for each in parameters if each.name in available and each.name not in taken]


def _read_only(value: Any) -> Any:
    if isinstance(value, list):
        return [_read_only(item) for item in value]
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _owned(result: Any, dtype: str | None) -> Any:
    if result is None:
        raise ValueError("the function returned None for an output")
    return result if dtype in ("resource", "variant") else natural_array(result, keep_precision=dtype is not None)
