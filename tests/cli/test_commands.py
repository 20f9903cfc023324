import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import graphwidget as gw
from graphwidget.cli import main
from tests.data import REFERENCE, each_corpus_model, needs_data

TEXT = r"""
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Square" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "word" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
node { name: "[red]echo\033[2J" op: "Identity" input: "word" attr { key: "T" value { type: DT_STRING } } }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.pbtxt").write_text(TEXT)


def call(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, color=True)


def test_info_prints_names_as_text():
    result = call("info", "g.pbtxt")
    assert result.exit_code == 0
    assert r"[red]echo\x1b[2J:0" in result.output
    assert "\x1b" not in result.output


@each_corpus_model
def test_info_describes_every_real_model(entry):
    described = json.loads(call("info", entry["path"], "--json").stdout)
    assert described["inputs"]
    assert described["outputs"][0]["needs"]


def test_info_leaves_slow_libraries_alone():
    code = "import sys, graphwidget.cli as c; c.main(['info', 'g.pbtxt'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"anywidget", "networkx", "scipy", "IPython", "tensorflow", "ml_dtypes"}.intersection(loaded) == set()


@pytest.mark.parametrize(
    ("feed", "expected"),
    [("x=[2, 3]", [4, 9]), ("x:0=(2., 3.)", [4, 9]), ("x=x.npy", [4, 9]), ("x=-2", 4), ("x=[NaN]", ["nan"])],
)
def test_run_takes_literals_and_arrays(feed, expected):
    np.save("x.npy", np.array([2, 3], np.float32))
    assert json.loads(call("run", "g.pbtxt", "y:0", "-f", feed, "--json").stdout)["y:0"]["value"] == expected


@pytest.mark.parametrize(("typed", "expected"), [("a=b", "a=b"), ("12", "12"), ('["é"]', ["é"]), ("@w.txt", "hi")])
def test_run_takes_text_for_a_string_tensor(typed, expected):
    Path("w.txt").write_text("hi")
    assert (
        json.loads(call("run", "g.pbtxt", "word:0", "-f", f"word={typed}", "--json").stdout)["word:0"]["value"]
        == expected
    )


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("info absent.pb", 1, "absent.pb"),
        ("run g.pbtxt y:0", 1, "x:0"),
        ("run g.pbtxt y:0 -f x", 1, "NAME=VALUE"),
        ("run g.pbtxt y:0 -f x=open('f')", 1, "not a number"),
        ("run g.pbtxt y:0 -f x=absent.npy", 1, "absent.npy"),
        ("run g.pbtxt y:0 -f x=objects.npy", 1, "not a .npy file of numbers"),
        ("run g.pbtxt y:0 -f x=1 -f x:0=2", 1, "twice"),
        ("freeze g.pbtxt g.pbtxt -o y", 1, "overwrite"),
        ("diff g.pbtxt absent.pb", 2, "absent.pb"),
    ],
)
def test_an_error_is_one_line(arguments, status, said):
    np.save("objects.npy", np.array([{}], object))
    result = call(*arguments.split())
    (line,) = result.output.splitlines()
    assert result.exit_code == status
    assert line.startswith("Error: ")
    assert said in line
    assert Path("g.pbtxt").read_text() == TEXT


def test_diff_exits_as_diff_does():
    Path("h.pbtxt").write_text(TEXT.replace("Square", "Sqrt"))
    result = call("diff", "g.pbtxt", "h.pbtxt", "--json")
    assert (result.exit_code, json.loads(result.stdout)["changed"]) == (1, ["y"])
    assert call("diff", "g.pbtxt", "g.pbtxt").exit_code == 0


@needs_data
def test_freeze_keeps_the_best_output_by_default():
    source, feeds = REFERENCE / "regression/model.ckpt.meta", {"model_input": [[0.25]]}
    assert json.loads(call("freeze", source, "f.pb", "--json").stdout)["outputs"] == ["Dense2_output:0"]
    frozen = gw.load("f.pb")
    assert not frozen.variables
    assert frozen.run("Dense2_output:0", feeds) == gw.load(source).run("Dense2_output:0", feeds)


@pytest.mark.parametrize(
    "arguments",
    [
        ["info", "模型.pbtxt"],
        ["run", "模型.pbtxt", "输出:0", "-f", "x=3"],
        ["freeze", "模型.pbtxt", "输出.pb", "-o", "输出"],
        ["diff", "g.pbtxt", "模型.pbtxt"],
        ["export", "模型.pbtxt", "输出.html"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_letters_that_the_output_cannot_encode_are_escaped(arguments, monkeypatch):
    Path("模型.pbtxt").write_text(TEXT.replace('"y"', '"输出"'), "utf-8")
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    main(arguments, standalone_mode=False)
    assert rb"\u8f93\u51fa" in output.buffer.getvalue()
