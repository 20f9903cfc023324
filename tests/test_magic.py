import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import graphwidget as gw
from tests.sketch import layers, sketch_def


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my models").mkdir()
    for name in ("net.pb", "my models/net [1].pb", "my models/Ann's.pb", "shadowed"):
        (tmp_path / name).write_bytes(sketch_def(layers(2)).SerializeToString())
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.user_ns.update(folder=tmp_path / "my models", name="net.pb", proto=sketch_def(layers(2)), shadowed=None)
    gw.load_ipython_extension(shell)
    yield shell
    InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    "line",
    [
        "net.pb",
        "net.pb  # a comment",
        "~/net.pb",
        "my models/net [1].pb",
        '"my models/net [1].pb"',
        "'my models/net [1].pb'",
        "my models/Ann's.pb",
        r"my\ models/Ann's.pb",
        r".\my models\net [1].pb",
        "$name",
        "{name}",
        "$folder/net [1].pb",
        "name",
        "proto",
        "$proto",
        "shadowed",
    ],
)
def test_the_magic_takes_a_path_or_a_name(shell, line):
    assert "encoder/layer_1/Tanh" in shell.run_line_magic("graph", line).graph.nodes


def test_flags_set_the_view(shell):
    widget = shell.run_line_magic("graph", "--height=300 net.pb --expand encoder,encoder/layer_0 --select 'x:0'")
    assert (widget.height, widget.expanded, widget.selected) == (300, ["encoder", "encoder/layer_0"], "x:0")


@pytest.mark.parametrize(
    "line",
    [
        "net.pb --height $h -e $scopes -s $node --index $zero",
        "net.pb --height={h} -e encoder, encoder/layer_$zero -s {node}",
        "-e encoder , encoder/layer_0 net.pb --height ${h} -s x",
        "-e encoder ,encoder/layer_0, net.pb --height $h -s x",
    ],
)
def test_options_take_variables_and_lists_with_spaces(shell, line):
    shell.user_ns.update(h=300, scopes=["encoder", "encoder/layer_0"], zero=0)
    shell.user_ns["node"] = gw.load("net.pb").nodes["x"]
    widget = shell.run_line_magic("graph", line)
    assert (widget.height, widget.expanded, widget.selected) == (300, ["encoder", "encoder/layer_0"], "x")


@pytest.mark.parametrize("line", ["", "--help"])
def test_help_lists_the_flags(shell, capsys, line):
    assert shell.run_line_magic("graph", line) is None
    assert "--checkpoint" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nett.pb", "net.pb"),
        ("prot", 'Did you mean "proto"'),
        ("net.pb --select encoder/layer_0/Tan", 'Did you mean "encoder/layer_0/Tanh"'),
        ("net.pb --expand encodr", 'Did you mean "encoder"'),
        ("net.pb --height tall", "--height"),
        ("net.pb --height $tall", '"$tall" is no Python variable'),
        ("net.pb -e encoder encoder/layer_0", '"encoder/layer_0" belongs to no option'),
        ("net.pb -e encoder, encodr", 'Did you mean "encoder"'),
        ("net.pb --colour red", "--colour"),
        ("net.pb --checkpoint missing.ckpt", "missing.ckpt"),
        ('"net.pb', "quote"),
        ("{print(6*7)}", "print"),
    ],
)
def test_a_mistake_prints_one_message(shell, capsys, line, message):
    shell.run_cell(f"%graph {line}")
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.startswith("UsageError: ") and printed.err.count("\n") == 1
    assert message in printed.err
