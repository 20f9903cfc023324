"""A tensor shown as what it is: feature maps, attention, kernels or a sequence."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from graphwidget.model.dtypes import Array
from graphwidget.view.panels.images import coloured, data_url, reach_of, resized
from graphwidget.view.panels.spelling import number_text

_TILES_PER_PAGE = 16
_KERNELS_PER_PAGE = 32
_LONGEST_SIDE = 128
_MOST_LINES = 5
_MOST_POINTS = 400


class Tile(TypedDict):
    label: str
    title: str
    url: str


class Line(TypedDict):
    label: str
    points: list[tuple[int, float]]
    """The position, and the height from 0 to 1."""


class Plot(TypedDict):
    lines: list[Line]
    length: int
    low: str
    high: str


class Gallery(TypedDict):
    title: str
    note: str
    tiles: list[Tile]
    columns: int
    plot: Plot | None
    pages: int
    items: int
    item_name: str
    """What the items are that one is chosen from."""


class GalleryReply(TypedDict):
    gallery: Gallery | None


class GalleryPlace(TypedDict):
    item: int
    page: int


def _tile(label: int, noun: str, plane: Array) -> Tile:
    """Each plane has its own scale. With a third axis it is in colour."""
    plane = np.asarray(plane, np.float64)
    finite = plane[np.isfinite(plane)]
    span = f"{number_text(finite.min())} to {number_text(finite.max())}" if finite.size else "not finite"
    levels = plane / (reach_of(plane) or 1)
    if plane.ndim == 3:
        return {
            "label": str(label),
            "title": f"{noun} {label}: {span}",
            "url": data_url(np.nan_to_num(127.5 * (1 + levels))),
        }
    if (shrink := _LONGEST_SIDE / max(plane.shape)) < 1:
        levels = resized(levels, *(max(1, round(side * shrink)) for side in plane.shape))
    is_dead = finite.size == plane.size and not finite.any()
    return {
        "label": f"{label}" + " zero" * is_dead,
        "title": f"{noun} {label}: {span}",
        "url": data_url(coloured(levels)),
    }


def _paged(planes: Array, page: int, size: int) -> tuple[Sequence[int], int]:
    pages = -(-len(planes) // size)
    first = min(max(page, 0), pages - 1) * size
    return range(first, min(first + size, len(planes))), pages


def _item(batch: Array, place: GalleryPlace) -> Array:
    item: Array = batch[min(max(place["item"], 0), len(batch) - 1)]
    return item


def maps(batch: Array, place: GalleryPlace, *, is_attention: bool) -> Gallery:
    """`batch` is items by maps by height by width."""
    planes = _item(batch, place)
    shown, pages = _paged(planes, place["page"], _TILES_PER_PAGE)
    noun, (count, height, width) = "Head" if is_attention else "Channel", planes.shape
    plural = "s" * (count > 1)
    return {
        "title": f"Attention, {count:,} head{plural}" if is_attention else f"{count:,} feature map{plural}",
        "note": f"{height} queries down, {width} keys across." if is_attention else f"{height}×{width}.",
        "tiles": [_tile(at, noun, planes[at]) for at in shown],
        "columns": 2 if count <= 4 or width > 3 * height else 4,
        "plot": None,
        "pages": pages,
        "items": len(batch),
        "item_name": "Item",
    }


def kernels(filters: Array, place: GalleryPlace) -> Gallery:
    """`filters` is outputs by height by width by inputs. Three inputs are shown as colours."""
    count, height, width, inputs = filters.shape
    planes = filters if inputs == 3 else _item(np.moveaxis(filters, -1, 0), place)
    shown, pages = _paged(planes, place["page"], _KERNELS_PER_PAGE)
    return {
        "title": f"{count:,} kernel{'s' * (count > 1)}",
        "note": f"{height}×{width}" + (", with the three inputs as red, green and blue." if inputs == 3 else "."),
        "tiles": [_tile(at, "Kernel", planes[at]) for at in shown],
        "columns": 8 if count > _TILES_PER_PAGE else 4,
        "plot": None,
        "pages": pages,
        "items": 1 if inputs == 3 else inputs,
        "item_name": "Input",
    }


def sequence(batch: Array, place: GalleryPlace) -> Gallery:
    """`batch` is items by positions by features."""
    values = np.nan_to_num(np.asarray(_item(batch, place), np.float64), posinf=0, neginf=0).clip(-1e150, 1e150)
    length, count = values.shape
    chosen = np.sort(np.argsort(-values.std(0), kind="stable")[:_MOST_LINES]).tolist()
    low, high = values[:, chosen].min(), values[:, chosen].max()
    heights = (values[:, chosen] - low) / (high - low) if high > low else np.full((length, len(chosen)), 0.5)
    lines: list[Line] = [
        {"label": str(feature), "points": [(at, round(float(line[at]), 3)) for at in _extremes(line)]}
        for feature, line in zip(chosen, heights.T, strict=True)
    ]
    return {
        "title": f"A sequence of {length:,}",
        "note": f"The {len(chosen)} of {count:,} features that vary most." * (count > len(chosen)),
        "tiles": [],
        "columns": 1,
        "plot": {"lines": lines, "length": length, "low": number_text(low), "high": number_text(high)},
        "pages": 1,
        "items": len(batch),
        "item_name": "Item",
    }


def _extremes(line: Array) -> list[int]:
    """A long line keeps the lowest and highest point of each stretch, so that no peak is lost."""
    stretches = np.array_split(np.arange(len(line)), min(len(line), _MOST_POINTS // 2))
    return sorted({int(own[pick(line[own])]) for own in stretches for pick in (np.argmin, np.argmax)})
