import ast
import re
import shutil
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import graphwidget as gw
from tests.data import ROOT
from tests.lessons import EXAMPLES, LESSONS, code_cells, each_lesson, in_chinese

CHINESE = re.compile("[\u4e00-\u9fff]")
IMPORTS_THAT_A_BROWSER_HAS = {"graphwidget", "ipywidgets", "numpy", "pathlib", "tempfile"}
NOT_IN_A_BROWSER = ["onnx", "onnxruntime", "ai_edge_litert"]


def has_tag(cell, tag):
    return tag in cell.metadata.get("tags", [])


def test_the_repository_has_no_symbolic_link_since_windows_checks_one_out_as_text():
    listed = subprocess.run(["git", "ls-files", "--stage"], cwd=ROOT, capture_output=True, text=True, check=True)
    assert "examples/01_tour.ipynb" in listed.stdout
    assert [line for line in listed.stdout.splitlines() if line.startswith("120000")] == []


@pytest.mark.parametrize("folder", [EXAMPLES, EXAMPLES / "zh"], ids=["en", "zh"])
def test_each_language_has_every_lesson_and_lists_it(folder):
    listed = re.findall(r"\((\d\w+\.ipynb)\)", (folder / "README.md").read_text("utf-8"))
    assert listed == [path.name for path in LESSONS] == sorted(path.name for path in folder.glob("*.ipynb"))
    assert len(listed) == 11


@each_lesson
def test_a_lesson_is_stored_clean_with_a_question_and_a_folded_answer(path):
    for notebook in (nbformat.read(path, 4), nbformat.read(in_chinese(path), 4)):
        nbformat.validate(notebook)
        assert not [cell for cell in notebook.cells if cell.get("outputs")]
        assert "widgets" not in notebook.metadata
        assert re.search(r"[?？]\*\*", notebook.cells[0].source)
        [answer] = [cell for cell in notebook.cells if has_tag(cell, "answer")]
        assert answer.metadata.jupyter.source_hidden
        assert any(isinstance(statement, ast.Assert) for statement in ast.parse(answer.source).body)


@each_lesson
def test_a_lesson_runs_in_a_browser_but_for_a_last_cell_that_it_warns_of(path):
    *cells, last = code_cells(path)
    assert not [cell for cell in cells if has_tag(cell, "local")]
    assert has_tag(last, "local") == ("local install" in nbformat.read(path, 4).cells[0].source)
    portable = "\n".join(cell.source for cell in [*cells, last] if not has_tag(cell, "local"))
    assert set(re.findall(r"^\s*(?:from|import) (\w+)", portable, re.M)) <= IMPORTS_THAT_A_BROWSER_HAS


def quoted_code(markdown):
    return set(re.findall(r"`([^`\n]+)`", markdown))


def as_in_english(chinese, english):
    """Both as syntax trees, which have no comments. Of the rest, only the models' folder and prose may differ."""
    trees = [ast.parse(re.sub("^%", "# %", source, flags=re.M)) for source in (chinese, english)]
    for translated, original in zip(*map(ast.walk, trees), strict=False):
        texts = [getattr(node, "value", None) for node in (translated, original)]
        if all(isinstance(text, str) for text in texts):
            is_prose = CHINESE.search(texts[0]) and " " in texts[1] and quoted_code(texts[0]) == quoted_code(texts[1])
            translated.value = texts[1] if is_prose else texts[0]
            original.value = re.sub("^models/", "../models/", texts[1])
    magics = [re.findall("^%.*", source, re.M) for source in (chinese, english.replace(" models/", " ../models/"))]
    return [(ast.unparse(tree), lines) for tree, lines in zip(trees, magics, strict=True)]


@pytest.mark.parametrize(
    ("chinese", "english", "is_same"),
    [
        ("x = 1  # 一", "x = 1  # one", True),
        ('load("../models/a")', 'load("models/a")', True),
        ('print(f"类别 {x}")', 'print(f"class {x}")', True),
        ("x = 2", "x = 1", False),
        ("x = 1\ny = 1", "x = 1", False),
        ('load("models/a")', 'load("models/a")', False),
        ("%graph ../models/b", "%graph models/a", False),
        ('run("损失")', 'run("loss")', False),
        ('"`b` 是 2"', '"`w` is 2"', False),
    ],
)
def test_only_words_may_be_translated(chinese, english, is_same):
    translated, original = as_in_english(chinese, english)
    assert (translated == original) == is_same


@each_lesson
def test_the_chinese_lesson_has_the_same_code_and_names_the_same_things(path):
    chinese, english = nbformat.read(in_chinese(path), 4).cells, nbformat.read(path, 4).cells
    assert "由 AI 模型译自" in chinese[0].source
    assert [(cell.cell_type, cell.metadata.get("tags")) for cell in chinese] == [
        (cell.cell_type, cell.metadata.get("tags")) for cell in english
    ]
    for translated, original in zip(chinese, english, strict=True):
        if original.cell_type == "code":
            found, expected = as_in_english(translated.source, original.source)
            assert found == expected
        else:
            assert CHINESE.search(translated.source)
            assert quoted_code(translated.source) == quoted_code(original.source)


def families_compute_what_the_text_says(names, widgets):
    expected = [[5, 13], [[4, 1], [5, 2], [6, 3]], [[1], [3]], [[[[0], [1]]] * 2], 125, None, 3, 24]
    for widget, value in zip(widgets, expected, strict=True):
        if value is not None:
            np.testing.assert_allclose(*widget.results.values(), value, rtol=1e-6)
    bank, line, branch = widgets[4:7]
    bank.run("save/restore_all")
    assert bank.session.variables["balance"] == 100
    for item in (8, 9):
        line.run("release", {"item": item})
    assert [line.session.run("dequeue:0") for _ in range(3)] == [7, 8, 9]
    assert branch.graph.run("chosen:0", {"x": -9}) == 9


def captions_give_the_values_of_their_nodes(names, widgets):
    assert widgets[0].selected == "product"
    for node, caption in names["captions"].items():
        value = names["trace"][names["g"].graph().tensor(node)]
        assert f"{value:.0f}" in re.findall(r"\d+", caption), caption


def each_shape_speaks_for_its_own_class(names, widgets):
    slope = names["slope"]
    assert (slope * names["cross"]).sum() > 0 > (slope * names["ring"]).sum()


def the_wrong_kernel_is_marked(names, widgets):
    assert widgets[-1].selected.startswith("coarse/Conv2D")


def rounding_shows_and_accuracy_holds_until_two_bits(names, widgets):
    assert widgets[0].step().path == "restored"
    accuracy, quantized = names["accuracy"], names["quantized"]
    assert accuracy(quantized(4)) > 0.95
    assert accuracy(quantized(2)) < 0.8


CLAIMS = {
    "04_op_families": families_compute_what_the_text_says,
    "06_backpropagation": captions_give_the_values_of_their_nodes,
    "09_inside_a_keras_model": each_shape_speaks_for_its_own_class,
    "10_checkpoint_to_onnx": the_wrong_kernel_is_marked,
    "11_quantization": rounding_shows_and_accuracy_holds_until_two_bits,
}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """IPython in this process. tests/browser/test_lessons_in_lab.py has a real kernel."""
    shutil.copytree(EXAMPLES / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    config = Config(HistoryManager={"enabled": False})
    yield InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    InteractiveShell.instance().cleanup()
    InteractiveShell.clear_instance()


@pytest.fixture
def widgets(monkeypatch):
    made, initialize = [], gw.GraphWidget.__init__

    def noting(self, *arguments, **options):
        initialize(self, *arguments, **options)
        made.append(self)

    monkeypatch.setattr(gw.GraphWidget, "__init__", noting)
    yield made
    for widget in made:
        widget.close()


@each_lesson
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_lesson_shows_a_graph_and_its_answer_holds(path, shell, widgets, capsys):
    for cell in code_cells(path):
        with pytest.MonkeyPatch.context() as patch:
            for module in [] if has_tag(cell, "local") else NOT_IN_A_BROWSER:
                patch.setitem(sys.modules, module, None)
            shell.run_cell(cell.source).raise_error()
    assert widgets
    assert capsys.readouterr().err == ""  # where the magic reports a mistake
    if claims := CLAIMS.get(path.stem):
        claims(shell.user_ns, widgets)
