"""The real numbers that a TFLite tensor's integers stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphwidget.model.body import Body
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model


@dataclass(frozen=True, eq=False)
class Quantization:
    scale: Array
    """One number, or one for each position along `axis`."""
    zero_point: Array
    axis: int

    def fits(self, raw: Array) -> bool:
        along = raw.shape[self._axis(raw)] if 0 <= self._axis(raw) < raw.ndim else 1
        return raw.dtype.kind in "iu" and {self.scale.size, self.zero_point.size} <= {1, along}

    def real(self, raw: Array) -> Array:
        """`raw` must fit."""
        shape = [-1 if axis == self._axis(raw) else 1 for axis in range(raw.ndim)]
        scale, zero = (each.reshape(shape if each.size > 1 else ()) for each in (self.scale, self.zero_point))
        with np.errstate(all="ignore"):
            return np.asarray((raw.astype(np.float32) - zero.astype(np.float32)) * scale)

    def raw(self, real: Array, dtype: str) -> Array:
        """The nearest integers. Inputs have one scale."""
        with np.errstate(all="ignore"):
            steps = np.rint(real / self.scale[0]) + self.zero_point[0]
            return np.asarray(np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)

    def _axis(self, raw: Array) -> int:
        return 0 if raw.ndim == 1 else self.axis  # old converters gave a bias the axis of its filter

    @property
    def text(self) -> str:
        scale, zero = _span(self.scale, ".6g"), _span(self.zero_point, "d")
        return f"scale {scale}, zero point {zero}" + f", along axis {self.axis}" * (self.scale.size > 1)


def _span(values: Array, form: str) -> str:
    return " to ".join(dict.fromkeys(format(each.item(), form) for each in (values.min(), values.max())))


def attr_name(name: str, port: int) -> str:
    """Where a node keeps a fact about one of its outputs."""
    return f"{name}_{port}" if port else name


def quantization_of(model: Model, body: Body, node: int, port: int) -> Quantization | None:
    if model.tflite is None:
        return None
    attrs = body.attrs(node)

    def fact(name: str) -> Any:
        return attrs.get(attr_name(name, port))

    if not (scale := fact("scale")):
        return None
    zero_point = np.array(fact("zero_point") or [0], np.int64)
    return Quantization(np.array(scale, np.float32), zero_point, fact("quantized_dimension") or 0)


def real_numbers(model: Model, body: Body, node: int, port: int, value: Array) -> Array:
    """The value itself, unless the tensor is quantized."""
    quantization = quantization_of(model, body, node, port)
    return quantization.real(value) if quantization and quantization.fits(value) else value
