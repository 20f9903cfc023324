"""Arrays as small pictures that an <img> can show."""

import base64
import io

import numpy as np

from graphwidget.errors import needs_package
from graphwidget.model.dtypes import Array

# Zero is nearly black in both themes. Brightness grows with size on either side, so it reads without the hues.
_STOPS = {
    -1.0: (190, 235, 255),
    -0.5: (30, 130, 210),
    0.0: (14, 14, 24),
    0.25: (100, 28, 100),
    0.5: (210, 70, 60),
    0.75: (250, 160, 40),
    1.0: (255, 248, 190),
}
_NOT_FINITE = (0, 220, 120)


def coloured(levels: Array) -> Array:
    """Red, green and blue from 0 to 255, for levels from -1 to 1."""
    colours = np.stack([np.interp(levels, list(_STOPS), own) for own in zip(*_STOPS.values(), strict=True)], -1)
    return np.where(np.isfinite(levels)[..., None], colours, _NOT_FINITE)


def reach_of(array: Array) -> float:
    """The greatest finite magnitude."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def stretched(array: Array) -> Array:
    """From 0 to 255."""
    array = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0)
    spread: Array = (array - array.min()) / (np.ptp(array) or 1) * 255
    return spread


def resized(plane: Array, height: int, width: int) -> Array:
    """Smoothly. It takes one channel."""
    with needs_package("pillow", "showing values as pictures"):
        from PIL import Image

    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize((width, height), Image.Resampling.BICUBIC))


def data_url(colours: Array) -> str:
    with needs_package("pillow", "showing values as pictures"):
        from PIL import Image

    content = io.BytesIO()
    Image.fromarray(np.rint(colours).clip(0, 255).astype(np.uint8)).save(content, "PNG", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
