"""Summaries: values packed into Summary messages, for TensorBoard."""

import io
import sys
import wave
from collections.abc import Iterable
from functools import cache

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array
from graphwidget.model.tensors import encode_tensor
from graphwidget.ops.context import Context
from graphwidget.ops.data.text import only_item, quoted
from graphwidget.ops.registry import op
from graphwidget.ops.shapes import scalars
from graphwidget.schema import PARSE_ERRORS, protos

_SMALLEST_BUCKET, _LARGEST_BUCKET, _BUCKET_GROWTH = 1e-12, 1e20, 1.1
_BLANK_IMAGE_LEVEL = 1e-6
_Value = protos.Summary.Value


def _summary(values: Iterable[_Value]) -> bytes:
    return protos.Summary(value=list(values)).SerializeToString()


@op("ScalarSummary", shape=scalars)
def scalar_summary(tags: Array, values: Array) -> bytes:
    """Records numbers under their tags."""
    if tags.shape != values.shape:
        raise ValueError(f"there are tags of shape {list(tags.shape)} for values of shape {list(values.shape)}")
    return _summary(
        _Value(tag=tag, simple_value=float(value)) for tag, value in zip(tags.flat, values.flat, strict=True)
    )


@cache
def _bucket_limits() -> Array:
    limits = [_SMALLEST_BUCKET]
    while limits[-1] < _LARGEST_BUCKET:
        limits.append(limits[-1] * _BUCKET_GROWTH)
    limits[-1] = sys.float_info.max
    return np.array([*(-limit for limit in reversed(limits)), 0.0, *limits])


@op("HistogramSummary", shape=scalars)
def histogram_summary(tag: Array, tensor: Array) -> bytes:
    """Records a histogram of a tensor's values."""
    name, values, limits = only_item(tag, "the tag"), tensor.astype(np.float64).ravel(), _bucket_limits()
    if not np.isfinite(values).all():
        raise ValueError(f"the values for the histogram {quoted(name)} include NaN or infinity")
    counts = np.bincount(np.searchsorted(limits[:-1], values, side="right"), minlength=len(limits))
    kept = (counts > 0) | np.append(counts[1:] > 0, True)  # a run of empty buckets becomes one
    histogram = protos.HistogramProto(
        min=values.min(initial=limits[-1]),
        max=values.max(initial=limits[0]),
        num=len(values),
        sum=values.sum(),
        sum_squares=values @ values,
        bucket_limit=limits[kept].tolist(),
        bucket=counts[kept].tolist(),
    )
    return _summary([_Value(tag=name, histo=histogram)])


@op("MergeSummary", shape=scalars)
def merge_summary(inputs: list[Array]) -> bytes:
    """Gathers several summaries into one."""
    try:
        values = [value for tensor in inputs for item in tensor.flat for value in protos.Summary.FromString(item).value]
    except PARSE_ERRORS:
        raise ValueError("one of the inputs is not a summary") from None
    tags: set[str] = set()
    for value in values:
        if value.tag and value.tag in tags:
            raise ValueError(f'the tag "{value.tag}" is used twice')
        tags.add(value.tag)
    return _summary(values)


@op("TensorSummary", shape=scalars, ignores=["description", "labels", "display_name"])
def tensor_summary(tensor: Array, *, context: Context) -> bytes:
    """Records a whole tensor under this node's name."""
    return _summary([_Value(node_name=context.node_name, tensor=encode_tensor(tensor))])


@op("TensorSummaryV2", shape=scalars)
def tensor_summary_v2(tag: Array, tensor: Array, metadata: Array) -> bytes:
    """Records a whole tensor under a tag."""
    value = _Value(tag=only_item(tag, "the tag"), tensor=encode_tensor(tensor))
    try:
        value.metadata.MergeFromString(only_item(metadata, "the metadata"))
    except PARSE_ERRORS:
        raise ValueError("the metadata is not a SummaryMetadata message") from None
    return _summary([value])


def _numbered_tag(tag: Array, kind: str, number: int, limit: int) -> bytes:
    return b"%s/%s" % (only_item(tag, "the tag"), (f"{kind}/{number}" if limit > 1 else kind).encode())


def _as_pixels(image: Array, bad_color: Array) -> Array:
    """Scales to 0..255, with zero at mid-grey if any value is negative."""
    if image.dtype == np.uint8:
        return image
    image = image.astype(np.float32)
    finite = np.isfinite(image).all(axis=-1, keepdims=True)
    image = np.where(finite, image, np.float32(0))
    signed, largest = image.min() < 0, np.abs(image).max()
    scale = np.float32(0) if largest < _BLANK_IMAGE_LEVEL else np.float32(127 if signed else 255) / largest
    levels = image * scale + np.float32(128 if signed else 0)
    return np.where(finite, levels, bad_color[: image.shape[-1]]).astype(np.uint8)


@op("ImageSummary", shape=scalars)
def image_summary(tag: Array, images: Array, *, max_images: int, bad_color: Array) -> bytes:
    """Records the first images of a batch as PNG."""
    with needs_package("pillow"):
        from PIL import Image

    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or 0 in images.shape[1:]:
        raise ValueError(f"the images must be [batch, height, width, 1, 3 or 4], not {list(images.shape)}")
    _, height, width, channels = images.shape
    values = []
    for number, image in enumerate(images[:max_images]):
        pixels, file = _as_pixels(image, bad_color), io.BytesIO()
        Image.fromarray(pixels[..., 0] if channels == 1 else pixels).save(file, "PNG")
        png = protos.Summary.Image(
            height=height, width=width, colorspace=channels, encoded_image_string=file.getvalue()
        )
        values.append(_Value(tag=_numbered_tag(tag, "image", number, max_images), image=png))
    return _summary(values)


@op("AudioSummary", shape=scalars)
def audio_summary(tag: Array, clips: Array, *, sample_rate: float, max_outputs: int) -> bytes:
    """Records the first sounds of a batch as WAV, at a fixed sample rate."""
    if clips.ndim not in (2, 3) or sample_rate <= 0:
        raise ValueError("the sounds must be [batch, frames] or [batch, frames, channels], at a positive sample rate")
    values = []
    for number, clip in enumerate(np.atleast_3d(clips)[:max_outputs]):
        scaled, file = clip.astype(np.float64) * 2**15, io.BytesIO()
        samples = np.clip(np.trunc(scaled + np.copysign(0.5, scaled)), -(2**15), 2**15 - 1)
        with wave.open(file, "wb") as writer:
            writer.setparams((clip.shape[1], 2, max(1, round(sample_rate)), len(clip), "NONE", ""))
            writer.writeframes(samples.astype(np.int16).tobytes())
        audio = protos.Summary.Audio(sample_rate=sample_rate, num_channels=clip.shape[1], length_frames=len(clip))
        audio.encoded_audio_string, audio.content_type = file.getvalue(), "audio/wav"
        values.append(_Value(tag=_numbered_tag(tag, "audio", number, max_outputs), audio=audio))
    return _summary(values)


@op("AudioSummaryV2", shape=scalars)
def audio_summary_v2(tag: Array, clips: Array, sample_rate: Array, *, max_outputs: int) -> bytes:
    """Records the first sounds of a batch as WAV."""
    return audio_summary(tag, clips, sample_rate=only_item(sample_rate, "the sample rate"), max_outputs=max_outputs)
