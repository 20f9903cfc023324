"""Ops that draw from the node's random stream. They follow TensorFlow's distributions, but not its numbers."""

from typing import Any

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array, numpy_dtype
from graphwidget.model.tensors import Shape
from graphwidget.ops.array.axes import integer, require_rank, sizes
from graphwidget.ops.array.partial import needed
from graphwidget.ops.context import Context
from graphwidget.ops.registry import op
from graphwidget.ops.scalar.precision import fraction_bits, is_half
from graphwidget.ops.shapes import Site, from_shape_input, same_as_input

TRUNCATION = 2.0
"""In standard deviations."""
_SEEDS = ("seed", "seed2")  # the context reads them
_SHAPE_INPUT = from_shape_input(0)


def _drawn_as(dtype: str) -> Any:
    return np.float64 if dtype == "float64" else np.float32


def integer_bounds(lowest: Array, limit: Array) -> tuple[int, int]:
    require_rank(lowest, 0, "minval")
    require_rank(limit, 0, "maxval")
    if lowest >= limit:
        raise ValueError(f"there is no integer from {lowest} up to but not including {limit}")
    return int(lowest), int(limit)


@op("RandomUniform", shape=_SHAPE_INPUT, ignores=_SEEDS)
def random_uniform(shape: Array, *, dtype: str, context: Context) -> Array:
    """Draws random numbers spread evenly from 0 up to 1."""
    drawn: Array = context.random().random(sizes(shape, "the shape"), _drawn_as(dtype))
    if not is_half(numpy_dtype(dtype)):
        return drawn
    steps = 2 ** fraction_bits(numpy_dtype(dtype))  # rounding to the nearest could give 1
    return np.asarray(np.floor(drawn * steps) / steps).astype(numpy_dtype(dtype))


@op("RandomUniformInt", shape=_SHAPE_INPUT, ignores=_SEEDS)
def random_uniform_int(shape: Array, lowest: Array, limit: Array, *, context: Context) -> Array:
    """Draws random integers from a range, each as likely as any other."""
    dims = sizes(shape, "the shape")
    if 0 in dims:
        return np.empty(dims, lowest.dtype)
    return context.random().integers(*integer_bounds(lowest, limit), dims).astype(lowest.dtype)


@op("RandomStandardNormal", shape=_SHAPE_INPUT, ignores=_SEEDS)
def random_standard_normal(shape: Array, *, dtype: str, context: Context) -> Array:
    """Draws random numbers from the bell curve with mean 0 and standard deviation 1."""
    drawn: Array = context.random().standard_normal(sizes(shape, "the shape"), _drawn_as(dtype))
    return drawn.astype(numpy_dtype(dtype), copy=False)


@op("TruncatedNormal", shape=_SHAPE_INPUT, ignores=_SEEDS)
def truncated_normal(shape: Array, *, dtype: str, context: Context) -> Array:
    """Draws from the standard bell curve, and draws again whatever lies more than 2 from the mean."""
    stream = context.random()
    drawn: Array = stream.standard_normal(sizes(shape, "the shape"), _drawn_as(dtype))
    flat = drawn.reshape(-1)
    outside = np.flatnonzero(np.abs(flat) >= TRUNCATION)
    while outside.size:
        flat[outside] = stream.standard_normal(outside.size)
        outside = outside[np.abs(flat[outside]) >= TRUNCATION]
    return drawn.astype(numpy_dtype(dtype), copy=False)


@op("ParameterizedTruncatedNormal", shape=_SHAPE_INPUT, ignores=_SEEDS)
def parameterized_truncated_normal(
    shape: Array, means: Array, deviations: Array, lows: Array, highs: Array, *, context: Context
) -> Array:
    """Draws from bell curves that are cut off at given bounds, with one curve per row."""
    with needs_package("scipy"):
        from scipy.stats import truncnorm

    dims = sizes(shape, "the shape")
    if not dims or not (deviations > 0).all() or not (lows < highs).all():
        raise ValueError("it needs a shape that is not scalar, positive deviations, and each minval below its maxval")
    per_row = (-1, *[1] * (len(dims) - 1))
    mean, deviation, low, high = (each.astype(np.float64).reshape(per_row) for each in (means, deviations, lows, highs))
    shares = context.random().random(dims)
    drawn = truncnorm.ppf(shares, (low - mean) / deviation, (high - mean) / deviation, mean, deviation)
    return np.asarray(drawn).reshape(dims).astype(means.dtype)


def _per_parameter_shape(site: Site) -> list[Shape]:
    return [needed(site.as_shape(0)) + site.dims(1)]


@op("RandomGamma", shape=_per_parameter_shape, ignores=_SEEDS)
def random_gamma(shape: Array, alpha: Array, *, context: Context) -> Array:
    """Draws positive random numbers from gamma distributions."""
    dims = [*sizes(shape, "the shape"), *alpha.shape]
    return context.random().standard_gamma(alpha.astype(np.float64), dims).astype(alpha.dtype)


@op("RandomPoisson", "RandomPoissonV2", shape=_per_parameter_shape, ignores=_SEEDS)
def random_poisson(shape: Array, rate: Array, *, dtype: str, context: Context) -> Array:
    """Draws random counts of events that happen at given average rates."""
    dims = [*sizes(shape, "the shape"), *rate.shape]
    return context.random().poisson(rate.astype(np.float64), dims).astype(numpy_dtype(dtype))


@op("RandomShuffle", shape=same_as_input(0), ignores=_SEEDS)
def random_shuffle(value: Array, *, context: Context) -> Array:
    """Puts the rows of a tensor in a random order."""
    return value[context.random().permutation(len(value))] if value.ndim else value


def classes_shape(site: Site) -> list[Shape]:
    return [(site.dims(0, 2)[0], site.integer(1))]


def samples_shape(logits: Array, count: Array) -> tuple[int, int]:
    require_rank(logits, 2, "the logits")
    samples = integer(count, "the number of samples")
    if samples < 0 or logits.shape[1] == 0:
        raise ValueError(f"{samples} samples cannot be drawn from {logits.shape[1]} classes")
    return len(logits), samples


def pick_classes(logits: Array, shares: Array, dtype: str) -> Array:
    """The class at which each row's running total of probability passes each share. Only finite logits count."""
    scores = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    totals = np.nan_to_num(np.exp(scores - scores.max(axis=1, keepdims=True))).cumsum(axis=1)
    picks = [row.searchsorted(share * row[-1], "right") for row, share in zip(totals, shares, strict=True)]
    return np.array(picks, dtype).reshape(shares.shape)


@op("Multinomial", shape=classes_shape, ignores=_SEEDS)
def multinomial(logits: Array, count: Array, *, output_dtype: str, context: Context) -> Array:
    """Draws class numbers at random; the higher a class's logit, the more often it comes up."""
    return pick_classes(logits, context.random().random(samples_shape(logits, count)), output_dtype)
