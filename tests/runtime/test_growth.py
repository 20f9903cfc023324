"""Work and memory follow the size of the file, and not the numbers in it. Counted, never timed."""

import random
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.ops.array import joining
from graphwidget.ops.control.list_items import Items
from graphwidget.ops.control.tensor_lists import TensorList, pop_back, push_back, set_item
from tests.runtime.engines import v1


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_changing_a_long_list_copies_little():
    item = np.array(1.0)
    long = TensorList("float64", (), Items.of([item] * 100_000))
    sparse = TensorList("float64", (), Items(100_000).updated([(7, item)]))

    def change():
        set_item(long, np.array(5), item, resize_if_index_out_of_bounds=False)
        pop_back(push_back(long, item), np.array([]))
        assert long.add(sparse).items[7] == sparse.add(long).items[7] == 2

    assert peak_bytes(change) < 200_000


@pytest.mark.parametrize("seed", range(3))
def test_every_version_of_a_list_stays_as_it_was(seed):
    rng, versions = random.Random(seed), [(Items(0), [])]
    for step in range(60):
        items, plain = rng.choice(versions)
        size = rng.choice([0, 1, 511, 512, 513, 1100])
        if rng.random() < 0.3:
            versions.append((items.resized(size), (plain + [None] * size)[:size]))
        else:
            plain = plain + [None] * (size + 1 - len(plain))
            plain[size] = step
            versions.append((items.updated([(size, step)]), plain))
    assert all(list(items) == plain for items, plain in versions)


def test_the_shapes_of_a_split_take_one_pass(graph, monkeypatch):
    tf.split(v1.placeholder(tf.float32, [600]), 300, name="split")
    summed, dim_sum = [], joining.dim_sum
    monkeypatch.setattr(joining, "dim_sum", lambda dims: summed.extend(dims) or dim_sum(dims))
    assert gw.load(graph).tensor("split:299").shape == (2,)
    assert 0 < len(summed) < 1000


def test_a_huge_output_count_is_a_problem_and_does_not_run(graph):
    tf.split(v1.placeholder(tf.float32, [0], "x"), 2, name="split")
    graph_def = graph.as_graph_def()
    graph_def.node[-1].attr["num_split"].i = 10**9
    ours = gw.load(graph_def)
    assert ours.outputs()[0].name == "split:0" and ours.tensor("split:0").shape is None
    assert [each.kind for each in ours.problems()] == ["bad attr"]
    with pytest.raises(gw.GraphError, match="fewer than 65,536 outputs"):
        ours.run("split:0", {"x": []})


def padded(*values):
    listed = " ".join(f"float_val: {value}" for value in values)
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {2**26} }} }} {listed} }}"
    dtype = 'attr { key: "dtype" value { type: DT_FLOAT } }'
    return gw.load(f'node {{ name: "c" op: "Const" {dtype} attr {{ key: "value" value {{ {tensor} }} }} }}'.encode())


@pytest.mark.parametrize("first", [(1, "nan"), ("nan",)], ids=["two values", "one value"])
def test_looking_at_a_padded_constant_does_not_spell_it_out(tmp_path, first):
    graph, widget, diff = padded(*first), gw.GraphWidget, gw.diff

    def look():
        assert [each.kind for each in graph.problems()] == ["non-finite weights"] * (len(first) > 1)
        assert list(diff(graph, padded(*first[:-1], 3)).changed) == ["c"]
        assert not diff(graph, padded(*first))
        shown = widget(graph, selected="c")
        shown.to_html(tmp_path / "page.html", weights=True)
        shown.close()

    assert peak_bytes(look) < 2**25
