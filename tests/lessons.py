"""The lessons' notebooks, for the tests that read or run them."""

import nbformat
import pytest

from tests.data import ROOT

EXAMPLES = ROOT / "examples"
LESSONS = sorted(EXAMPLES.glob("*.ipynb"))

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def in_chinese(path):
    return path.parent / "zh" / path.name


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
