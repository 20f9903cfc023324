import google_crc32c
import numpy as np
import pytest

from graphwidget.formats.checkpoint.crc32c import extend_with_numpy


@pytest.mark.parametrize("size", [0, 1, 3, 255, 256, 257, 5000, 2**18, 600_001])
def test_numpy_gives_the_checksum_of_the_library(size):
    random = np.random.default_rng(size)
    content, start = random.bytes(size), int(random.integers(2**32))
    for chunk in (content, np.frombuffer(content, np.uint8)):
        assert extend_with_numpy(start, chunk) == google_crc32c.extend(start, content)
