"""One step of each recurrent layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphwidget.build.tracing import Tensor
from graphwidget.formats.keras.layers.activations import activate
from graphwidget.formats.keras.layers.windows import convolve, rank_of
from graphwidget.formats.keras.use import Unsupported, Use


@dataclass(frozen=True)
class Cell:
    project: Callable[[Tensor], Tensor]
    """The part that needs no state, and so is done for all steps at once."""
    step: Callable[[Tensor, Sequence[Tensor]], tuple[Tensor, list[Tensor]]]
    """From one step's projection and the states, gives the output and the next states."""
    state_sizes: list[int]
    output_size: int


def _weights(
    use: Use, width: int | None, gates: str, stored_order: str, biases: int = 1
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The kernel, the recurrent kernel and the bias, each with the gates side by side."""
    g, units, count = use.g, use["units"], len(gates)
    if use.generation == 1 and use.get("consume_less") != "gpu" and count > 1:
        shapes = {"W": (width, units), "U": (units, units), "b": (units,)}
        parts = {
            gate: [use.weight(f"{role}_{gate}", *shape) for role, shape in shapes.items()] for gate in stored_order
        }
        kernel, recurrent, bias = (g.op("ConcatV2", [parts[gate][at] for gate in gates], -1) for at in range(3))
        return kernel, recurrent, bias
    use.ignore("consume_less")
    kernel, recurrent = use.weight("kernel", width, count * units), use.weight("recurrent_kernel", units, count * units)
    if not use.layer.kind.startswith("CuDNN"):
        shape = [biases] * (biases > 1) + [count * units]
        return kernel, recurrent, use.weight("bias", *shape) if use.get("use_bias", True) else None
    # cuDNN has each gate's block transposed in place, and a second bias.
    pair = g.reshape(use.weight("bias", 2 * count * units), [2, -1])
    kernel, recurrent = (
        g.op(
            "ConcatV2",
            [
                g.op("Transpose", g.reshape(block, [units, -1]), [1, 0])
                for block in g.ops("Split", 1, each, num_split=count)
            ],
            1,
        )
        for each in (kernel, recurrent)
    )
    return kernel, recurrent, pair if biases > 1 else g.op("Sum", pair, 0)


def _affine(x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    return x.tracer.op("BiasAdd", x @ kernel, bias) if bias else x @ kernel


def _gate(use: Use, x: Tensor) -> Tensor:
    return activate(use, x, "recurrent_activation", "sigmoid")


def _squash(use: Use, x: Tensor) -> Tensor:
    return activate(use, x, default="tanh")


def _simple(use: Use, width: int | None) -> Cell:
    kernel, recurrent, bias = _weights(use, width, "h", "h")

    def step(x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        h = _squash(use, x + states[0] @ recurrent)
        return h, [h]

    return Cell(lambda x: _affine(x, kernel, bias), step, [use["units"]], use["units"])


def _lstm_step(use: Use, total: Tensor, memory: Tensor) -> tuple[Tensor, list[Tensor]]:
    admit, keep, candidate, emit = use.g.ops("Split", -1, total, num_split=4)
    memory = _gate(use, keep) * memory + _gate(use, admit) * _squash(use, candidate)
    h = _gate(use, emit) * _squash(use, memory)
    return h, [h, memory]


def _lstm(use: Use, width: int | None) -> Cell:
    kernel, recurrent, bias = _weights(use, width, "ifco", "icfo")
    units = use["units"]
    return Cell(
        lambda x: _affine(x, kernel, bias),
        lambda x, states: _lstm_step(use, x + states[0] @ recurrent, states[1]),
        [units] * 2,
        units,
    )


def _gru(use: Use, width: int | None) -> Cell:
    g, units, resets_after = use.g, use["units"], bool(use.get("reset_after")) or use.layer.kind.startswith("CuDNN")
    kernel, recurrent, bias = _weights(use, width, "zrh", "zrh", 1 + resets_after)
    bias, second_bias = g.ops("Unpack", bias, num=2) if bias and resets_after else (bias, None)
    for_gates, for_candidate = (
        (recurrent, recurrent) if resets_after else g.ops("SplitV", recurrent, [2 * units, units], 1, num_split=2)
    )

    def step(x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        (h,), (update, reset, candidate) = states, g.ops("Split", -1, x, num_split=3)
        own = g.ops("Split", -1, _affine(h, for_gates, second_bias), num_split=2 + resets_after)
        update, reset = _gate(use, update + own[0]), _gate(use, reset + own[1])
        candidate = _squash(use, candidate + (reset * own[2] if resets_after else (reset * h) @ for_candidate))
        h = update * h + (1 - update) * candidate
        return h, [h]

    return Cell(lambda x: _affine(x, kernel, bias), step, [units], units)


def _convolutional_lstm(use: Use, width: int | None) -> Cell:
    g, rank, filters = use.g, rank_of(use), use["filters"]
    use.require(data_format="channels_last")
    sides = use.each_axis("kernel_size", rank)
    kernel, recurrent = (
        use.weight("kernel", *sides, width, 4 * filters),
        use.weight("recurrent_kernel", *sides, filters, 4 * filters),
    )
    bias = use.weight("bias", 4 * filters) if use.get("use_bias", True) else None

    def project(x: Tensor) -> Tensor:
        sizes = g.sizes(x)
        y = convolve(use, g.reshape(x, [-1, *sizes[2:]]), kernel)
        y = g.op("BiasAdd", y, bias) if bias else y
        return g.reshape(y, [*sizes[:2], *g.sizes(y)[1:]]).shaped([*x.dims[:2], *y.dims[1:]])

    def step(x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        ones = [1] * rank
        return _lstm_step(
            use, x + convolve(use, states[0], recurrent, padding="SAME", strides=ones, dilation_rate=ones), states[1]
        )

    return Cell(project, step, [filters] * 2, filters)


def _stacked(use: Use, width: int | None) -> Cell:
    cells, parts = [], list[Use]()
    for at, stored in enumerate(use["cells"]):
        same = sum(each.layer.kind == stored["class_name"] for each in parts)
        parts.append(use.part(stored, f"cells/{stored['class_name']}{f'_{same}' * bool(same)}", f"cell_{at}"))
        cells.append(make_cell(parts[-1], width))
        width = cells[-1].output_size

    def step(x: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        following: list[Tensor] = []
        for cell, part in zip(cells, parts, strict=True):
            own = states[len(following) :][: len(cell.state_sizes)]
            x, changed = cell.step(cell.project(x) if following else x, own)
            following += changed
            part.check_all_read()
        return x, following

    return Cell(cells[0].project, step, [size for cell in cells for size in cell.state_sizes], cells[-1].output_size)


_CELLS = {
    "SimpleRNN": _simple,
    "LSTM": _lstm,
    "CuDNNLSTM": _lstm,
    "GRU": _gru,
    "CuDNNGRU": _gru,
    "StackedRNNCells": _stacked,
}
_CELLS |= {f"ConvLSTM{rank}D": _convolutional_lstm for rank in (1, 2, 3)}


def make_cell(use: Use, width: int | None) -> Cell:
    if use.layer.is_custom or (make := _CELLS.get(use.layer.kind.removesuffix("Cell"))) is None:
        raise Unsupported(f"its cell, {use.layer.kind}, is custom or not covered")
    return make(use, width)
