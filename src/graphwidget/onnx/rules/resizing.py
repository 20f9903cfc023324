"""Resizing images."""

from typing import Any

import numpy as np

from graphwidget.onnx.rules.array import channels_back, channels_first
from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import Value, Writer
from graphwidget.ops.neural.resizing import CUBIC_STEPS


def _resize(w: Writer, x: Value, size: Value, align_corners: bool, centred: str, **attrs: Any) -> Value:
    x = channels_first(w, x, "NHWC")
    sides = w.vector(size)
    if size.constant is None:  # the check needs its length, which it loses track of inside a loop
        sides = w.Gather(w.Reshape(sides, [2]), [0, 1])
    sizes = w.Concat(w.Shape(x, end=2), sides, axis=0)
    mode = "align_corners" if align_corners else centred or "asymmetric"
    return channels_back(w, w.Resize(x, None, None, sizes, coordinate_transformation_mode=mode, **attrs), "NHWC")


@rule("ResizeBilinear")
def resize_bilinear(w: Writer, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    return _resize(w, w.cast(x, "float32"), size, align_corners, "half_pixel" * half_pixel_centers, mode="linear")


@rule("ResizeNearestNeighbor")
def resize_nearest(w: Writer, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    """Picks rows and columns by TensorFlow's own float32 arithmetic, since Resize rounds some ties the other way."""
    for axis in (1, 2):
        last, steps, scale = _side(w, x, size, axis, align_corners)
        picked = w.Floor(w.Add(w.Mul(w.Add(steps, half_pixel_centers / 2), scale), align_corners / 2))
        x = w.Gather(x, w.int64(w.Min(picked, last)), axis=axis)
    return x


def _side(w: Writer, x: Value, size: Value, axis: int, align_corners: bool) -> tuple[Value, Value, Value]:
    """As floats: the number of the last old pixel, those of the new ones, and the old pixels to a new one."""
    old, new = (w.cast(each, "float32") for each in (w.Gather(w.Shape(x), axis), w.Gather(w.vector(size), axis - 1)))
    ends = w.Mul(w.cast(w.Greater(new, 1), "float32"), float(align_corners))
    return w.Sub(old, 1), w.Range(0, new, 1), w.Div(w.Sub(old, ends), w.Sub(new, ends))


def _blended(w: Writer, x: Value, axis: int, weights: Value) -> Value:
    """`weights` has a row for each new pixel, and a column for each old one."""
    order = [0, 3 - axis, 3, axis]
    return w.transpose(w.MatMul(w.transpose(x, order), w.transpose(weights, [1, 0])), np.argsort(order).tolist())


@rule("ResizeBicubic")
def resize_bicubic(w: Writer, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    """Not Resize, since TensorFlow rounds each position to look its weights up."""
    x, sharpness, half = w.cast(x, "float32"), -0.5 if half_pixel_centers else -0.75, half_pixel_centers / 2
    offsets = np.arange(-1, 3)[:, None]
    for axis in (1, 2):
        last, steps, scale = _side(w, x, size, axis, align_corners)
        places = w.Sub(w.Mul(w.Add(steps, half), scale), half)
        pixels, fraction = w.Add(w.Floor(places), offsets), w.Sub(places, w.Floor(places))
        gap = w.Abs(w.Sub(w.Div(w.Round(w.Mul(fraction, CUBIC_STEPS)), CUBIC_STEPS), offsets))
        near = w.Add(w.Mul(w.Sub(w.Mul(gap, sharpness + 2), sharpness + 3), w.Mul(gap, gap)), 1)
        far = w.Mul(w.Sub(w.Mul(w.Add(w.Mul(w.Sub(gap, 5), gap), 8), gap), 4), sharpness)
        weights, within = w.Where(w.LessOrEqual(gap, 1), near, far), w.Min(w.Max(pixels, 0), last)
        if half_pixel_centers:
            weights = w.Where(w.Equal(pixels, within), weights, 0)
            weights = w.Div(weights, w.ReduceSum(weights, [0]))
        taps = w.Mul(w.Gather(x, w.int64(within), axis=axis), w.Unsqueeze(weights, list(range(2, 5 - axis))))
        x = w.ReduceSum(taps, [axis], keepdims=0)
    return x


@rule("ResizeArea")
def resize_area(w: Writer, x: Value, size: Value, *, align_corners: bool) -> Value:
    """The last old pixel also stands for all that lies past it."""
    x = w.cast(x, "float32")
    for axis in (1, 2):
        last, steps, scale = _side(w, x, size, axis, align_corners)
        pixels, rows = w.Range(0, w.Add(last, 1), 1), w.Unsqueeze(steps, [1])
        ends = w.Min(w.Where(w.Less(pixels, last), w.Add(pixels, 1), np.inf), w.Mul(w.Add(rows, 1), scale))
        x = _blended(w, x, axis, w.Div(w.Max(w.Sub(ends, w.Max(pixels, w.Mul(rows, scale))), 0), scale))
    return x
