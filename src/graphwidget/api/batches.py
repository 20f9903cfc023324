"""Runs long data a batch at a time."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np

from graphwidget.analysis.shapes import shape_of
from graphwidget.api.progress import ProgressLine
from graphwidget.engines.runner import Runner
from graphwidget.errors import GraphError
from graphwidget.model.dtypes import Array
from graphwidget.runtime.feeds import convert, declared_shape, fed_dtype
from graphwidget.runtime.pruning import element_named


def run_in_batches(
    runner: Runner, fetches: Sequence[str], feeds: Mapping[str, Any], batch_size: Any
) -> list[Array | None]:
    """Scalars, and feeds that have all of a fixed shape, go whole into every batch. The others are cut."""
    if batch_size is None:
        return runner.run(fetches, feeds)
    if not isinstance(batch_size, Integral) or isinstance(batch_size, bool) or int(batch_size) < 1:
        raise GraphError(f"`batch_size` must be a whole number of at least 1, not {batch_size!r}.")
    data = _long_feeds(runner, feeds)
    if not data:
        return runner.run(fetches, feeds)
    count = len(next(iter(data.values())))
    fixed = next(
        filter(None, ((declared_shape(element_named(runner.model, name)) or (None,))[0] for name in data)), None
    )
    step = min(int(batch_size), fixed or count)
    results, sizes = [], []
    with closing(ProgressLine()) as line:
        for start in range(0, count, step):
            line.report(f"Running {count:,} rows", start / count)
            real = min(step, count - start)
            rows = np.minimum(np.arange(fixed or real), real - 1) + start  # the last row is the padding
            results.append(runner.run(fetches, {**feeds, **{name: value[rows] for name, value in data.items()}}))
            sizes.append((real, len(rows)))
    return [
        _join(runner, name, parts, sizes, fixed)
        for name, parts in zip(fetches, zip(*results, strict=True), strict=True)
    ]


def _long_feeds(runner: Runner, feeds: Mapping[str, Any]) -> dict[str, Array]:
    arrays = {}
    for name, value in feeds.items():
        element = element_named(runner.model, name)
        try:
            # An array may be mapped from a file, and is then read only a batch at a time.
            array = value if isinstance(value, np.ndarray) else convert(value, fed_dtype(element))
        except (ValueError, TypeError, OverflowError) as error:
            raise GraphError(f'Cannot feed "{name}": {error}.') from None
        if array.ndim and array.shape != declared_shape(element):
            arrays[name] = array
    count = max(map(len, arrays.values()), default=0)
    fixed = {name: np.asarray(value) for name, value in feeds.items() if name not in arrays and np.ndim(value)}
    if shorter := [name for name, array in arrays.items() if len(array) != count]:
        longest = next(name for name in arrays if name not in shorter)
        raise GraphError(f'"{longest}" has {count:,} rows, but "{shorter[0]}" has {len(arrays[shorter[0]]):,}.')
    return {**arrays, **{name: array for name, array in fixed.items() if len(array) == count}} if count else {}


def _join(
    runner: Runner, name: str, parts: Sequence[Any], sizes: list[tuple[int, int]], fixed: int | None
) -> Array | None:
    """A result with no row for each one fed is given once if it never changes, and otherwise once for each batch."""
    if parts[0] is None:
        return None
    instance, node, port = element_named(runner.model, name)
    known_rows = (shape_of(runner.model, instance, node, port or 0) or (None,))[0]
    has_rows = known_rows in (None, fixed) and all(
        part.shape[:1] == (fed,) for part, (_, fed) in zip(parts, sizes, strict=True)
    )
    if len({part.shape[has_rows:] for part in parts}) > 1:
        raise GraphError(f'"{name}" has another shape in each batch, so they cannot be joined. Call with each in turn.')
    if has_rows:
        return np.concatenate([part[:real] for part, (real, _) in zip(parts, sizes, strict=True)])
    first: Array = parts[0]
    return first if all(np.array_equal(first, part) for part in parts) else np.stack(parts)
