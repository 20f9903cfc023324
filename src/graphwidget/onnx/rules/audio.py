"""Spectra. ONNX has no complex arithmetic, so a spectrum can only be taken apart into real numbers."""

from dataclasses import replace

import numpy as np

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer
from graphwidget.ops.neural.audio import QUIETEST_BAND


def _spectrum(w: Writer, x: Value, length: int) -> Value:
    """Of the last axis, with one more for the real and the imaginary part."""
    padded = w.Slice(w.Pad(x, [0, length], None, [-1]), [0], [length], [-1])
    rows = w.DFT(w.Reshape(padded, [-1, length, 1]), None, 1, onesided=1)
    return w.Reshape(rows, w.Concat(w.Shape(x, end=-1), [length // 2 + 1, 2], axis=0), allowzero=1)


def _power(w: Writer, spectrum: Value) -> Value:
    return w.ReduceSumSquare(spectrum, [-1], keepdims=0)


@rule("RFFT")
def real_transform(w: Writer, x: Value, length: Value, *, Tcomplex: str) -> Value:
    return replace(_spectrum(w, x, *length.fixed("a length")), dtype=Tcomplex)


def _parts(w: Writer, x: Value, dtype: str) -> Value:
    if not w.operands(x, "Reshape"):
        raise UnwritableError("on complex values that are not straight from an RFFT")
    return Value(x.name, dtype)


@rule("ComplexAbs")
def magnitude(w: Writer, x: Value, *, Tout: str) -> Value:
    return w.Sqrt(_power(w, _parts(w, x, Tout)))


@rule("Real")
def real(w: Writer, x: Value, *, Tout: str) -> Value:
    return w.Gather(_parts(w, x, Tout), 0, axis=-1)


@rule("Imag")
def imaginary(w: Writer, x: Value, *, Tout: str) -> Value:
    return w.Gather(_parts(w, x, Tout), 1, axis=-1)


@rule("AudioSpectrogram")
def spectrogram(w: Writer, samples: Value, *, window_size: int, stride: int, magnitude_squared: bool) -> Value:
    starts = w.Range(0, w.Sub(w.Gather(w.Shape(samples), 0), window_size - 1), stride)
    places = w.Add(w.Unsqueeze(starts, [1]), np.arange(window_size))
    frames = w.Mul(w.Gather(w.transpose(samples, [1, 0]), places, axis=1), np.hanning(window_size + 1)[:-1])
    power = _power(w, _spectrum(w, frames, 1 << (window_size - 1).bit_length()))
    return power if magnitude_squared else w.Sqrt(power)


@rule("Mfcc")
def mfcc(
    w: Writer,
    power: Value,
    sample_rate: Value,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    """The filters are computed in the graph, since the sample rate usually comes with the sound."""
    bands, limits = filterbank_channel_count, np.array([lower_frequency_limit, upper_frequency_limit])
    count = w.cast(w.Gather(w.Shape(power), 2), "float64")
    bins = w.Unsqueeze(w.Range(0, count, 1), [1])
    width = w.Div(w.Div(w.cast(sample_rate, "float64"), 2), w.Sub(count, 1))
    is_used = w.And(w.Greater(bins, w.Add(w.Div(limits[0], width), 0.5)), w.LessOrEqual(bins, w.Div(limits[1], width)))
    pitches, (lowest, highest) = w.Log(w.Add(w.Div(w.Mul(bins, width), 700), 1)), np.log1p(limits / 700)
    edges = np.linspace(lowest, highest, bands + 2)
    triangles = w.Max(w.Sub(1, w.Div(w.Abs(w.Sub(pitches, edges[1:-1])), edges[1] - edges[0])), 0)
    filters = w.Mul(w.cast(triangles, "float32"), w.cast(is_used, "float32"))
    loudness = w.Log(w.Max(w.MatMul(w.Sqrt(power), filters), QUIETEST_BAND))
    cosines = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(dct_coefficient_count)) * np.pi / bands)
    return w.MatMul(loudness, cosines * np.sqrt(2 / bands))
