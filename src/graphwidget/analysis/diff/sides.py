"""Names for the two sides of a comparison, which are often both called model.ckpt.meta."""

import os
from collections.abc import Iterator
from pathlib import Path

from graphwidget.model.model import Model


def side_names(before: Model, after: Model) -> tuple[str, str]:
    """The labels, with as little added as tells them apart."""
    candidates = zip(_names(before, after), _names(after, before), strict=True)
    return next((pair for pair in candidates if pair[0] != pair[1]), (before.origin.label, after.origin.label))


def _names(model: Model, other: Model) -> Iterator[str]:
    origin = model.origin
    yield origin.label
    is_folder = origin.path is not None and origin.path.name != origin.label == origin.path.parent.name
    paths = [each and (each.parent if is_folder else each) for each in (origin.path, other.origin.path)]
    yield _ending(*paths) or origin.label
    yield f"{origin.label} ({origin.choices[origin.index]})" if origin.choices else origin.label
    weights = [
        each.weights.files[0].with_name(each.weights.label) if each.weights.files else None for each in (model, other)
    ]
    yield f"{origin.label} with {_ending(*weights) or model.weights.label or 'no weights'}"


def _ending(path: Path | None, other: Path | None) -> str:
    """The end of a path, from the last part in which it differs from the other. Pages must not give away the rest."""
    if path is None or other is None:
        return ""
    own, theirs = (Path(os.path.abspath(each)).parts for each in (path, other))
    length = next((count for count in range(1, len(own) + 1) if own[-count:] != theirs[-count:]), 1)
    return Path(*own[-length:]).as_posix()
