"""Recurrent networks that TensorFlow runs only on a GPU, with all their parameters in one vector.

The vector holds every matrix and then every bias. Both go layer by layer, forwards before backwards, with those for the
input before those for the state. An LSTM's gates are input, forget, candidate and output; a GRU's are reset, update
and candidate.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.context import Context
from graphwidget.ops.neural.activations import sigmoid
from graphwidget.ops.neural.operands import like, require_choice, require_indices, require_rank, require_shape
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import widened
from graphwidget.ops.shapes import Site, element_count, scalars

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}
MOST_LAYERS = 10_000
SEEDS = ("seed", "seed2")


class Network(NamedTuple):
    mode: str
    directions: int
    layers: int
    units: int
    input_size: int
    projection: int
    """The size to which an LSTM's output is reduced, or 0."""

    @property
    def output_size(self) -> int:
        return self.projection or self.units

    def matrix_shapes(self) -> list[tuple[int, ...]]:
        shapes: list[tuple[int, ...]] = []
        for layer in range(self.layers):
            depth = self.directions * self.output_size if layer else self.input_size
            own = [(self.units, depth)] * GATES[self.mode] + [(self.units, self.output_size)] * GATES[self.mode]
            shapes += (own + [(self.projection, self.units)] * bool(self.projection)) * self.directions
        return shapes

    def bias_shapes(self) -> list[tuple[int, ...]]:
        return [(self.units,)] * (2 * GATES[self.mode] * self.layers * self.directions)

    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.matrix_shapes() + self.bias_shapes()]

    def unpack(self, params: Array) -> tuple[list[Array], list[Array]]:
        ends, shapes = list(accumulate(self.sizes())), self.matrix_shapes()
        if params.size != ends[-1]:
            raise ValueError(f"params holds {params.size:,} numbers, where this network needs {ends[-1]:,}")
        parts = np.split(params.ravel(), ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)], parts[len(shapes) :]


def _directions(direction: str) -> int:
    return 2 if direction == "bidirectional" else 1


def _network(sizes: Sequence[Any], rnn_mode: str, input_mode: str, direction: str, num_proj: int) -> Network:
    layers, units, input_size = (int(np.asarray(size).item()) for size in sizes)
    require_choice("rnn_mode", rnn_mode, *GATES)
    if not 0 < layers <= MOST_LAYERS or min(units, input_size) < 1:
        raise ValueError(f"there is no network of {layers} layers of {units} units on inputs of size {input_size}")
    if input_mode == "skip_input" or (input_mode == "auto_select" and input_size == units):
        raise NotImplementedError("a first layer without input weights (skip_input) is not supported")
    return Network(rnn_mode, _directions(direction), layers, units, input_size, num_proj if rnn_mode == "lstm" else 0)


def _site_network(site: Site, sizes: Sequence[int | None]) -> Network | None:
    if None in sizes:
        return None
    return _network(
        sizes, site.attrs["rnn_mode"], "linear_input", site.attrs["direction"], site.attrs.get("num_proj", 0)
    )


def _sized_network(site: Site) -> Network | None:
    return _site_network(site, [site.integer(position) for position in range(3)])


@op("CudnnRNNParamsSize", shape=scalars, ignores=("dropout", *SEEDS))
def params_size(*sizes: Array, S: str, rnn_mode: str, input_mode: str, direction: str, num_proj: int = 0) -> Array:
    """Counts the parameters of a cuDNN recurrent network."""
    return np.array(sum(_network(sizes, rnn_mode, input_mode, direction, num_proj).sizes()), numpy_dtype(S))


def _packed_shape(site: Site) -> list[Shape]:
    network = _sized_network(site)
    return [(sum(network.sizes()) if network else None,)]


@op("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2", shape=_packed_shape, ignores=("dropout", *SEEDS))
def pack_params(*operands: Any, rnn_mode: str, input_mode: str, direction: str, num_proj: int = 0) -> Array:
    """Joins the matrices and biases of a cuDNN recurrent network into its one vector of parameters."""
    *sizes, matrices, biases = operands
    parts = [part.ravel() for part in (*matrices, *biases)]
    given, needed = [part.size for part in parts], _network(sizes, rnn_mode, input_mode, direction, num_proj).sizes()
    if given != needed:
        raise ValueError(f"the weights and biases have the sizes {given}, where this network needs {needed}")
    return np.concatenate(parts)


def _unpacked_shapes(site: Site) -> list[Shape]:
    if network := _sized_network(site):
        return [*network.matrix_shapes(), *network.bias_shapes()]
    matrices = site.attrs.get("num_params_weights", site.output_count // 2)
    return [(None, None) if position < matrices else (None,) for position in range(site.output_count)]


@op("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2", shape=_unpacked_shapes, ignores=("dropout", *SEEDS))
def unpack_params(
    *operands: Array, rnn_mode: str, input_mode: str, direction: str, num_proj: int = 0
) -> tuple[list[Array], list[Array]]:
    """Splits the parameters of a cuDNN recurrent network into a matrix and a bias for each gate."""
    return _network(operands[:3], rnn_mode, input_mode, direction, num_proj).unpack(operands[3])


def _step(mode: str, from_input: Array, from_state: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
    if mode == "gru":
        units = hidden.shape[1]
        reset, update = np.hsplit(sigmoid(from_input[:, :-units] + from_state[:, :-units]), 2)
        candidate = np.tanh(from_input[:, -units:] + reset * from_state[:, -units:])
        return update * (hidden - candidate) + candidate, cell
    sums = from_input + from_state
    if mode != "lstm":
        return np.tanh(sums) if mode == "rnn_tanh" else np.maximum(sums, 0), cell
    admit, forget, candidate, emit = np.hsplit(sums, 4)
    cell = sigmoid(forget) * cell + sigmoid(admit) * np.tanh(candidate)
    return sigmoid(emit) * np.tanh(cell), cell


def _sweep(
    mode: str, matrices: list[Array], biases: list[Array], inputs: Array, live: Array, hidden: Array, cell: Array
) -> tuple[Array, Array, Array]:
    """One layer in one direction. Where `live` is false, a sequence keeps its state and gives zeros."""
    gates = GATES[mode]
    from_inputs = np.tensordot(inputs, np.concatenate(matrices[:gates]).T, 1) + np.concatenate(biases[:gates])
    recurrent, bias = np.concatenate(matrices[gates : 2 * gates]).T, np.concatenate(biases[gates:])
    outputs = np.zeros((len(inputs), *hidden.shape), inputs.dtype)
    for time, is_live in enumerate(live[..., None]):
        new_hidden, new_cell = _step(mode, from_inputs[time], hidden @ recurrent + bias, hidden, cell)
        if len(matrices) > 2 * gates:
            new_hidden = new_hidden @ matrices[-1].T
        hidden, cell = np.where(is_live, new_hidden, hidden), np.where(is_live, new_cell, cell)
        outputs[time] = np.where(is_live, hidden, 0)
    return outputs, hidden, cell


def _run_shapes(site: Site) -> list[Shape]:
    width = site.dims(1, 3)[2]
    outputs = (*site.dims(0, 3)[:2], width and width * _directions(site.attrs["direction"]))
    cells = site.dims(2, 3) if site.attrs["rnn_mode"] == "lstm" else ()
    return [outputs, site.dims(1, 3), cells, *[None] * (site.output_count - 3)]


def _run_cost(site: Site, outputs: Sequence[Shape]) -> int | None:
    """Each matrix is used once per example and time step."""
    *steps, input_size = site.dims(0, 3)
    stacked = site.dims(1, 3)[0 if site.attrs.get("time_major", True) else 1]
    units = site.dims(2 if site.attrs.get("num_proj") else 1, 3)[2]
    network = _site_network(site, [stacked and stacked // _directions(site.attrs["direction"]), units, input_size])
    rows = element_count(tuple(steps))
    return None if network is None or rows is None else rows * sum(map(math.prod, network.matrix_shapes()))


@op("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", shape=_run_shapes, cost=_run_cost, ignores=SEEDS)
def cudnn_rnn(
    *operands: Array,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    dropout: float,
    is_training: bool,
    num_proj: int = 0,
    time_major: bool = True,
    context: Context,
) -> tuple[Array, ...]:
    """Runs layers of LSTM, GRU or plain recurrent cells along whole sequences, as cuDNN does on a GPU."""
    is_lstm, directions = rnn_mode == "lstm", _directions(direction)
    given = operands[0], operands[1], operands[2 if is_lstm else 1]  # only an LSTM has a second state
    require_rank(3, input=given[0], input_h=given[1], input_c=given[2])
    values, hiddens, cells = (widened(each if time_major else each.swapaxes(0, 1)) for each in given)
    steps, batch, input_size = values.shape
    sizes = len(hiddens) // directions, cells.shape[2], input_size
    network = _network(sizes, rnn_mode, input_mode, direction, num_proj)
    count = network.layers * directions
    require_shape((count, batch, network.output_size), input_h=hiddens)
    require_shape((count, batch, network.units), input_c=cells)
    lengths = operands[4] if len(operands) > 4 else np.full(batch, steps)
    require_shape((batch,), sequence_lengths=lengths)
    require_indices(steps + 1, sequence_lengths=lengths)
    live = np.arange(steps)[:, None] < lengths

    matrices, biases = network.unpack(widened(operands[3]))
    hiddens, cells = hiddens.copy(), cells.copy()
    for layer in range(network.layers):
        if layer and is_training and dropout:
            values = like(np.where(context.random().random(values.shape) < dropout, 0, values / (1 - dropout)), values)
        outputs = []
        for at, way in enumerate((1, -1)[:directions], start=layer * directions):
            own = [parts[at * len(parts) // count : (at + 1) * len(parts) // count] for parts in (matrices, biases)]
            swept, hiddens[at], cells[at] = _sweep(
                rnn_mode, own[0], own[1], values[::way], live[::way], hiddens[at], cells[at]
            )
            outputs.append(swept[::way])
        values = np.concatenate(outputs, axis=2)

    results = [like(each if time_major else each.swapaxes(0, 1), given[0]) for each in (values, hiddens, cells)]
    scratch = (np.zeros(0, numpy_dtype(dtype or "int8")) for dtype in context.output_dtypes[3:])
    return results[0], results[1], results[2] if is_lstm else np.zeros((), given[0].dtype), *scratch
