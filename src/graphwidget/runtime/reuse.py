"""Lets an element-wise op write its result over an input that nothing will read again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.ops.memory import IN_PLACE, NEW_MEMORY
from graphwidget.ops.neural.operands import CHANNELS_LAST
from graphwidget.ops.scalar.blockwise import LARGE
from graphwidget.runtime.instructions import Instruction, Loop, slots_read

# glibc hands freed memory back to the system, and each run would fault it in again, page by page. Once a block has
# been freed, it keeps up to twice that much for reuse. This is about the largest that counts, and is never touched.
np.empty(31 * 2**20, np.uint8)


def reuse_buffers(items: Sequence[Instruction | Loop]) -> None:
    """Changes the kernels of the items, whose `frees` must be set. Recurses once per level of nested loops."""
    owned: set[int] = set()
    for item in items:
        if isinstance(item, Loop):
            reuse_buffers(item.items)
            owned.difference_update(slots_read(item))
            continue
        op = item.task.op if item.is_pure else ""
        spent = [position for position, slot in enumerate(item.inputs) if slot in owned and slot in item.frees]
        if spent and op in IN_PLACE and item.dtypes[0] == np.float32 and _is_channels_last(item):
            item.kernel = replace(item.kernel, call=_over_input(item.kernel.call, IN_PLACE[op], spent))
        if op in NEW_MEMORY:
            owned.add(item.outputs[0])
        elif op not in kinds.SHAPE_READ:  # its result may be a view of an input, or keep one
            owned.difference_update(item.inputs)
            if op in kinds.RESHAPE and 0 in spent:
                owned.add(item.outputs[0])


def _is_channels_last(item: Instruction) -> bool:
    return item.task.instance.body.attrs(item.task.node).get("data_format", "NHWC") in CHANNELS_LAST


def _over_input(usual: Callable[..., Any], in_place: Callable[..., Any], spent: list[int]) -> Callable[..., Any]:
    first, last = spent[0], spent[-1]

    def call(*inputs: Array) -> Any:
        if (out := inputs[first]).size < LARGE and (out := inputs[last]).size < LARGE:
            return usual(*inputs)
        result = in_place(*inputs, out)
        return usual(*inputs) if result is None else result

    return call
