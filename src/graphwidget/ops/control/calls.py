"""Ops that call functions of the graph's library."""

from typing import Any

import numpy as np

from graphwidget.model.attrs import FunctionRef
from graphwidget.model.dtypes import Array
from graphwidget.ops.context import Context
from graphwidget.ops.control.elements import index_of
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import scalars


@op("PartitionedCall", "StatefulPartitionedCall", ignores=["config", "config_proto", "executor_type"])
def partitioned_call(arguments: list[Any], *, f: FunctionRef, context: Context) -> list[Any]:
    """Calls a function."""
    return context.call(f, arguments)


_BATCHING = """
    num_batch_threads max_batch_size batch_timeout_micros max_enqueued_batches allowed_batch_sizes container shared_name
    batching_queue low_priority_max_batch_size low_priority_batch_timeout_micros low_priority_allowed_batch_sizes
    low_priority_max_enqueued_batches mixed_priority_policy batch_padding_policy enable_large_batch_splitting
    enable_priority_aware_batch_scheduler enable_priority_aware_batch_scheduler_resplit num_warmup_batch_threads
    per_criticality_batch_timeout_micros enable_batching_task_lazy_cancellation
"""


@op("BatchFunction", ignores=_BATCHING.split())
def batch_function(arguments: list[Any], captured: list[Any], *, f: FunctionRef, context: Context) -> list[Any]:
    """Calls a function on the requests that reach a server together; here each run is a batch of its own."""
    return context.call(f, [*arguments, *captured])


def _is_true(value: Array) -> bool:
    return bool(value.size if value.ndim else value.item())


@op("ToBool", shape=scalars)
def to_bool(value: Array) -> Array:
    """Tells whether a scalar is non-zero, or whether any other tensor has elements."""
    return np.array(_is_true(value))


@op("If", "StatelessIf", ignores=["output_shapes"])
def if_else(
    condition: Array, arguments: list[Any], *, then_branch: FunctionRef, else_branch: FunctionRef, context: Context
) -> list[Any]:
    """Calls one function if the condition is true, and another if not."""
    return context.call(then_branch if _is_true(condition) else else_branch, arguments)


@op("Case", "StatelessCase", ignores=["output_shapes"])
def case(index: Array, arguments: list[Any], *, branches: list[FunctionRef], context: Context) -> list[Any]:
    """Calls the function at an index, or the last one if the index is out of range."""
    chosen = index_of(index, "the branch index")
    return context.call(branches[chosen if 0 <= chosen < len(branches) else -1], arguments)


@op("While", "StatelessWhile", ignores=["output_shapes", "parallel_iterations"])
def while_loop(values: list[Any], *, cond: FunctionRef, body: FunctionRef, context: Context) -> list[Any]:
    """Calls its body function on its own results for as long as its condition function gives true."""
    while _is_true(context.call(cond, values)[0]):
        values = context.call(body, values)
    return values


@op("For")
def for_loop(
    start: Array, limit: Array, delta: Array, values: list[Any], *, body: FunctionRef, context: Context
) -> list[Any]:
    """Calls its body function on its own results, once for each integer of a range."""
    first, end, step = index_of(start, "start"), index_of(limit, "limit"), index_of(delta, "delta")
    if first == end:
        return values
    if step == 0 or (end - first) * step < 0:
        raise ValueError(f"steps of {step} never lead from {first} to {end}")
    for index in range(first, end, step):
        values = context.call(body, [np.array(index, np.int32), *values])
    return values
