import re
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from markdown_it import MarkdownIt

import graphwidget as gw
from tests.data import ROOT

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("README*.md")), *MANUAL, *sorted((ROOT / "examples").rglob("README.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def links(page):
    """Each local link or image, as a file and an anchor."""
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [urlsplit(target) for each in inline if (target := each.attrGet("href") or each.attrGet("src"))]
    return [
        ((page.parent / unquote(each.path)).resolve() if each.path else page, unquote(each.fragment))
        for each in targets
        if not each.scheme
    ]


def anchors(page):
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) <= {file for file, _ in links(README)}


def test_every_picture_is_shown():
    assert set((ROOT / "docs" / "images").iterdir()) <= {file for page in PAGES for file, _ in links(page)}


@pytest.mark.parametrize("page", sorted(ROOT.glob("README*.md")), ids=lambda page: page.name)
def test_the_python_of_a_readme_runs(page, tmp_path, monkeypatch):
    model = ROOT / "examples" / "models" / "finder" / "model.keras"
    feeds = {"image": np.random.default_rng(0).random((2, 24, 24, 1), "float32")}
    port = gw.load(model).run({"first": "strokes/Relu:0", "last": "probabilities/Softmax:0"}, feeds)
    names = {"images": feeds["image"], "fetch": "probabilities/Softmax:0", "feeds": feeds, "arrays_of_my_port": port}
    [code] = [token.content for token in tokens(page) if token.type == "fence" and "gw.load" in token.content]
    monkeypatch.chdir(tmp_path)
    exec(code.replace('"model.h5"', repr(str(model))), names)
    assert (tmp_path / "model.onnx").is_file()
