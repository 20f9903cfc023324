"""Recurrent layers: a loop over the steps of a sequence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.config import leaves
from graphwidget.formats.keras.layers.cells import Cell, make_cell
from graphwidget.formats.keras.layers.windows import ranks
from graphwidget.formats.keras.use import Unsupported, Use, layer


@layer("LSTM", "CuDNNLSTM", *ranks("ConvLSTM{}D"), kind="LSTM")
@layer("GRU", "CuDNNGRU", kind="GRU")
@layer("SimpleRNN", "RNN", kind="recurrent")
def recurrent(use: Use, sequences: Any, initial_state: Any = None, mask: Any = None) -> Any:
    g, (x, *given) = use.g, leaves(sequences)
    use.require(num_constants=0)
    given = list(leaves(initial_state)) if initial_state is not None else given
    mask, is_time_major = next(leaves(mask), None) or use.mask_of(x), bool(use.get("time_major"))
    x = use.floats(x if x.shape is not None or "Conv" in use.layer.kind else x.shaped([None] * 3))
    # A .keras file has the weights under the cell, also where the config has no cell of its own.
    inner = use.part(use["cell"], "cell") if use.layer.kind == "RNN" else use
    if inner is not use:  # TF.js repeats the cell's config in the layer's
        use.ignore(*(key for key, value in inner.layer.config.items() if use.layer.config.get(key) == value))
    use.place = use.place if inner is not use else replace(use.place, archive=f"{use.place.archive}cell/")
    cell, swap = make_cell(inner, x.dims[-1]), [1, 0, *range(2, x.rank)]
    steps = cell.project(x)
    steps = steps if is_time_major else g.op("Transpose", steps, swap)
    flags = mask and (mask if is_time_major else g.op("Transpose", mask, [1, 0]))
    if use.get("go_backwards"):
        steps, flags = g.op("ReverseV2", steps, [0]), flags and g.op("ReverseV2", flags, [0])
    held = _held_states(use, cell, steps) if use.get("stateful") else []
    states = (
        list(map(use.floats, given))
        or [g.op("Identity", each) for each in held]
        or [_zeros(steps, size) for size in cell.state_sizes]
    )
    y, states = _scan(use, cell, steps, flags, states)
    if inner is not use:
        inner.check_all_read()
    if use.get("return_sequences"):
        y = y if is_time_major else g.op("Transpose", y, swap)
    if held:
        stored = [g.op("Assign", variable, value).node for variable, value in zip(held, states, strict=True)]
        y = g.ops("Identity", y, name="output", after=stored)[0]
    use.masked(y, mask if use.get("return_sequences") else None)
    return [y, *states] if use.get("return_state") else y


def _zeros(steps: Tensor, size: int) -> Tensor:
    g = steps.tracer
    sizes = g.vector([*(g.size(steps, axis) for axis in range(1, steps.rank - 1)), size])
    return g.op("Fill", sizes, 0, T=steps.dtype).shaped([*steps.dims[1:-1], size])


def _held_states(use: Use, cell: Cell, steps: Tensor) -> list[Tensor]:
    if None in (sizes := steps.dims[1:-1]):
        raise Unsupported("it is stateful, and the size of its batch is not given")
    known = [size or 0 for size in sizes]
    return [use.lowerer.state(use, f"state_{at}", [*known, size]) for at, size in enumerate(cell.state_sizes)]


def _scan(
    use: Use, cell: Cell, steps: Tensor, flags: Tensor | None, states: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """Time is the first axis. Gives every output or the last, and the last states."""
    g, count = use.g, use.g.size(steps, 0)
    keeps_all, zeroes = use.get("return_sequences"), use.get("zero_output_for_mask")
    shape = [*steps.dims[1:-1], cell.output_size]
    for _ in range(steps.rank - 2 if flags else 0):
        flags = g.op("ExpandDims", flags, -1)
    start = {
        f"state_{at}": state.shaped([*shape[:-1], size])
        for at, (state, size) in enumerate(zip(states, cell.state_sizes, strict=True))
    }
    start["output"] = _zeros(steps, cell.output_size)
    element = [-1 if size is None else size for size in shape]
    if keeps_all:
        start["outputs"] = g.op("TensorListReserve", element, count, element_dtype=steps.dtype)

    def step(index: Tensor, *values: Tensor) -> Sequence[Tensor]:
        before, last, *outputs = values[: len(states)], *values[len(states) :]
        y, after = cell.step(g.op("GatherV2", steps, index, 0, name="step"), before)
        if flags:
            is_real = g.op("GatherV2", flags, index, 0, name="is_real")
            y = g.op("SelectV2", is_real, y, 0 if zeroes else last)
            after = [g.op("SelectV2", is_real, new, old) for new, old in zip(after, before, strict=True)]
        return [*after, y, *(g.op("TensorListSetItem", each, index, y) for each in outputs)]

    ends = g.repeat(count, start, step)
    if not keeps_all:
        return g.op("Identity", ends[-1], name="last"), ends[:-1]
    stacked = g.op("TensorListStack", ends[-1], element, element_dtype=steps.dtype, num_elements=steps.dims[0] or -1)
    return stacked.shaped([steps.dims[0], *shape]), ends[:-2]


@layer("Bidirectional", kind="bidirectional")
def bidirectional(use: Use, sequences: Any, initial_state: Any = None, mask: Any = None) -> Any:
    g, (x, *given), stored = use.g, leaves(sequences), use["layer"]
    use.require(num_constants=0)
    given = list(leaves(initial_state)) if initial_state is not None else given
    mask = next(leaves(mask), None) or use.mask_of(x)
    mirrored = {**stored, "config": {**stored["config"], "go_backwards": not stored["config"].get("go_backwards")}}
    results, half = [], len(given) // 2
    for way, own, states in (
        ("forward", stored, given[:half]),
        ("backward", use.get("backward_layer", mirrored), given[half:]),
    ):
        part = use.part(own, f"{way}_layer", way)
        keeps_all = bool(part.layer.config.get("return_sequences"))
        part.layer.config["zero_output_for_mask"] = keeps_all
        with g.builder.scope(way):
            results.append(list(leaves(part.apply(x, initial_state=states or None, mask=mask))))
    (forward, *first_states), (backward, *last_states) = results
    backward = g.op("ReverseV2", backward, [0 if part.layer.config.get("time_major") else 1]) if keeps_all else backward
    join = {
        "concat": lambda: [g.op("ConcatV2", [forward, backward], -1)],
        "sum": lambda: [forward + backward],
        "mul": lambda: [forward * backward],
        "ave": lambda: [(forward + backward) / 2],
        None: lambda: [forward, backward],
    }
    outputs = [
        use.masked(each, mask if keeps_all else None)
        for each in use.choice("merge_mode", join, None if "merge_mode" in use.layer.config else "concat")()
    ]
    outputs += [*first_states, *last_states]
    return outputs if len(outputs) > 1 else outputs[0]
