import random
import re
import tracemalloc

import networkx as nx
import numpy as np
import pytest

import graphwidget as gw
from graphwidget.schema import protos
from tests.sketches import graph_of, names, sketch

GRAPH = sketch("""
x Placeholder
dense/w Const
dense MatMul x dense/w
dense_1/split Split x dense
net[0]/sum Add dense_1/split:1 dense_1/split:1 ^x
done NoOp ^net[0]/sum
""")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"name": "dense/"}, ["dense/w"]),
        ({"name": "*/s*"}, ["dense_1/split", "net[0]/sum"]),
        ({"name": "net[0]/*"}, ["net[0]/sum"]),
        ({"name": "dense:0"}, ["dense"]),
        ({"name": re.compile(r"^d.*e$")}, ["dense", "done"]),
        ({"op": ["Const", "Add"]}, ["dense/w", "net[0]/sum"]),
        ({"op": "Conv2D"}, []),
        ({"scope": "dense/"}, ["dense/w", "dense"]),
        ({"scope": "dense", "op": "Mat*"}, ["dense"]),
        ({"attr": "transpose_a"}, ["dense"]),
        ({"attr": {"transpose_a": True}}, []),
    ],
)
def test_find_meets_every_condition(query, expected):
    assert names(GRAPH.find(**query)) == expected


@pytest.mark.parametrize("attr", [{"alpha": 0.1}, {"T": np.float32}, {"sizes": (1, 2)}, {"padding": b"SAME"}])
def test_attrs_match_as_python_spells_them(attr):
    values = {"alpha": {"f": 0.1}, "T": {"type": 1}, "sizes": {"list": {"i": [1, 2]}}, "padding": {"s": b"SAME"}}
    others = {"alpha": {"f": 0.2}, "T": {"type": 3}, "sizes": {"list": {"i": [1]}}, "padding": {"i": 1}}
    nodes = [{"name": "yes", "op": "A", "attr": values}, {"name": "no", "op": "A", "attr": others}]
    assert names(graph_of(protos.GraphDef(node=nodes)).find(attr=attr)) == ["yes"]


@pytest.mark.parametrize(
    ("ask", "near"),
    [
        (lambda: GRAPH.find(op="matmul"), "MatMul"),
        (lambda: GRAPH.find(scope="dense_2"), "dense_1"),
        (lambda: GRAPH.ancestors("donee"), "done"),
        (lambda: GRAPH.path("x", "dense/W:0"), "dense/w:0"),
    ],
)
def test_an_unknown_name_suggests_near_ones(ask, near):
    with pytest.raises(gw.GraphError, match=f'Did you mean "{near}"'):
        ask()


def test_networkx_keeps_ports_parallel_edges_and_control_edges():
    edges = GRAPH.to_networkx().in_edges("net[0]/sum", data=True)
    found = [(source, data["port"], data["slot"], data["control"]) for source, _, data in edges]
    assert found == [("dense_1/split", 1, 0, False), ("dense_1/split", 1, 1, False), ("x", -1, -1, True)]


def test_control_edges_can_be_left_out():
    assert names(GRAPH.path("x", "done")) == ["x", "net[0]/sum", "done"]
    assert GRAPH.path("x", "done", control=False) == GRAPH.ancestors("done", control=False) == []


@pytest.mark.parametrize("seed", range(20))
def test_walks_agree_with_networkx(seed):
    rng = random.Random(seed)
    edges = [(f"n{rng.randrange(15)}", f"n{rng.randrange(15)}") for _ in range(22)]
    oracle = nx.DiGraph(edges)
    graph = sketch("\n".join(f"{node} A {' '.join(oracle.predecessors(node))}" for node in oracle))
    start, end = rng.sample(list(oracle), 2)
    assert set(names(graph.ancestors(end))) == nx.ancestors(oracle, end)
    assert set(names(graph.descendants(start))) == nx.descendants(oracle, start)
    shortest = list(nx.all_shortest_paths(oracle, start, end)) if nx.has_path(oracle, start, end) else [[]]
    assert names(graph.path(start, end)) in shortest


def test_finding_a_value_does_not_expand_a_constant_of_another_shape():
    node = 'node { name: "%s" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 %s } } } }'
    made = (node % ("huge", "tensor_shape { dim { size: 100000000 } }") + node % ("one", "")).encode()
    graph = gw.load(made)
    tracemalloc.start()
    found = graph.find(attr={"value": 1.0})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [node.name for node in found] == ["one"]
    assert peak < 10_000_000
