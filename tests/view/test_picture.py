"""What each scope shows."""

import itertools
import json
import random
import re

import networkx as nx
import pytest

import graphwidget as gw
from graphwidget.model.paths import first_instances
from graphwidget.view.picture import limits
from graphwidget.view.picture.start import first_expanded, roles_showing
from graphwidget.view.protocol import all_requests
from graphwidget.view.settings import ROLE_VIEWS
from graphwidget.view.view import View
from tests.data import CORPUS, REFERENCE, ROOT, each_corpus_model, needs_data
from tests.sketch import layers, sketch


class Looker:
    def __init__(self, graph, roles="Everything", **options):
        self.view = View(graph._model, None)
        self.options = {"roles": ROLE_VIEWS[roles], "aside": [], "fold": True} | options

    def ask(self, name, **query):
        return json.loads(json.dumps(all_requests()[name].handler(self.view, {"options": self.options, **query})))

    def scope(self, path=""):
        return self.ask("scope", path=path)

    def labels(self, path=""):
        return [item["label"] for item in self.scope(path)["items"]]

    def edges(self, path=""):
        labels = [*self.labels(path), "border"]
        return [(labels[edge["source"]], labels[edge["target"]], edge) for edge in self.scope(path)["edges"]]

    def locate(self, path):
        return self.ask("locate", nodes=[path], scopes=[])["nodes"][0]

    def every_scope(self):
        waiting = [""]
        for path in waiting:
            scope = self.scope(path)
            waiting += [item["scope"] for item in scope["items"] if item["scope"] and item["kind"] != "call"]
            yield scope

    def assert_leads_to(self, path):
        """Each scope on the way to a node is an item of the one before, and the last draws the node."""
        location = self.locate(path)
        way = location["scopes"] if location["scopes"][:1] and path.startswith(":") else ["", *location["scopes"]]
        for outer, inner in zip(way, [*(f"{scope}/" for scope in way[1:]), location["box"]], strict=True):
            items = self.scope(outer)["items"]
            assert inner in [item["node"] if item["scope"] is None else f"{item['scope']}/" for item in items]
        assert location["node"] == path


def test_an_edge_lives_in_the_lowest_scope_that_holds_both_ends():
    looker = Looker(
        sketch("x Placeholder \n a/p Neg x \n a/q Abs x \n a/r Add a/p a/q \n b/s Add a/p a/r \n b/t Neg b/s")
    )
    assert [(source, target, edge["count"]) for source, target, edge in looker.edges()] == [
        ("x", "a", 1),
        ("a", "b", 2),
    ]
    inside = {(source, target) for source, target, _ in looker.edges("a")}
    assert inside == {("border", "p"), ("border", "q"), ("p", "r"), ("q", "r"), ("p", "border"), ("r", "border")}


def test_two_outputs_of_one_op_stay_two_edges():
    looker = Looker(sketch("x Placeholder \n split Mystery x \n sum Add split split:1"))
    assert [edge["tensor"] for source, _, edge in looker.edges() if source == "split"] == ["split:0", "split:1"]


def test_a_scope_with_one_child_is_drawn_as_that_child():
    looker = Looker(sketch("a/b/c/x Placeholder \n a/b/c/y Neg a/b/c/x \n d/e/z Neg a/b/c/y"))
    assert [(item["label"], item["scope"]) for item in looker.scope()["items"]] == [("a/b/c", "a/b/c"), ("d/e/z", None)]


def test_constants_attach_to_their_only_consumer_unless_folding_is_off():
    graph = sketch("x Placeholder \n half Const 0.5 \n two Const 2 \n y Mul x half \n p Add y two \n q Add p two")
    assert sorted(Looker(graph).labels()) == ["p", "q", "two", "x", "y"]
    assert [tag for item in Looker(graph).scope()["items"] for tag in item["tags"]] == [
        {"node": "half", "label": "half 0.5"}
    ]
    assert "half" in Looker(graph, fold=False).labels()


def test_a_variable_is_one_box_with_its_initializer():
    lines = ["zero Const 0", "start Neg zero", "w VariableV2", "w/Assign Assign w start", "w/read Identity w"]
    looker = Looker(sketch([*lines, "y Neg w/read"]))
    assert [(item["kind"], item["node"]) for item in looker.scope()["items"]] == [("variable", "w"), ("op", "y")]
    assert sorted(looker.labels("w")) == ["Assign", "read", "start", "w"]
    assert [(source, target) for source, target, edge in looker.edges("w") if edge["kind"] == "reference"] == [
        ("w", "Assign")
    ]


def test_identical_layers_fold_into_a_stack_that_opens_to_any_member():
    looker = Looker(sketch(layers(125)))
    (stack,) = looker.scope("encoder")["items"]
    assert (stack["kind"], stack["label"], stack["count"]) == ("stack", "layer_0 … layer_124", 125)
    assert looker.labels(stack["scope"]) == [f"layer_{number}" for number in range(125)]
    fresh = Looker(sketch(layers(125)))
    assert fresh.locate("encoder/layer_77/Mul")["scopes"] == ["encoder", stack["scope"], "encoder/layer_77"]


def test_a_stack_inside_a_stack_has_a_path_of_its_own():
    looker = Looker(sketch([f"s{number % 5}/n{number} NoOp" for number in range(50)]))
    looker.assert_leads_to("s0/n0")
    assert len(set(looker.locate("s0/n0")["scopes"])) == 3


def test_twin_networks_start_alike():
    looker = Looker(
        sketch("x Placeholder \n a/p Neg x \n a/q Neg a/p \n a/r Abs a/q \n b/p Neg x \n b/q Neg b/p \n b/r Abs b/q")
    )
    assert first_expanded(looker.view, looker.options) == []


def test_alternating_layers_do_not_stack_into_a_false_cycle():
    lines, previous = ["x Placeholder"], "x"
    for number in range(6):
        lines += [f"conv_{number}/a Neg {previous}", f"conv_{number}/b Abs conv_{number}/a"]
        lines += [f"pool_{number}/a Exp conv_{number}/b", f"pool_{number}/b Log pool_{number}/a"]
        previous = f"pool_{number}/b"
    assert len(Looker(sketch(lines)).labels()) == 13


def test_a_hub_keeps_one_edge_and_the_rest_become_stubs():
    lines = ["mask Placeholder", "a Placeholder"]
    names = "abcdefghijklm"
    lines += [f"{name} Mul {previous} mask" for previous, name in itertools.pairwise(names)]
    stubs = [edge["stub"] for source, _, edge in Looker(sketch(lines)).edges() if source == "mask"]
    assert stubs == [None] + ["source"] * 11


def random_lines(seed, size, scoped):
    rng, names, lines = random.Random(seed), [], []
    for number in range(size):
        parts = [rng.choice(["a", "b", "", "c_1", "c_2"]) for _ in range(rng.randrange(4) if scoped else 0)]
        name = "/".join([*parts, f"n{number}"]) + rng.choice(["", "", "", "/"] if scoped else [""])
        if scoped and names and rng.random() < 0.2:
            name = f"{rng.choice(names)}/n{number}"
        op, arity = rng.choice([("Add", 2), ("Neg", 1), ("Identity", 1), ("Const", 0)]) if names else ("Placeholder", 0)
        lines.append(" ".join([name, op, *(rng.choice(names[-20:]) for _ in range(arity))]))
        names.append(name)
    return lines


@pytest.mark.parametrize("seed", range(4))
def test_sections_are_small_and_never_form_a_cycle(seed):
    kinds = set()
    for scope in Looker(sketch(random_lines(seed, 1500, scoped=False))).every_scope():
        assert len(scope["items"]) <= limits.MOST_ITEMS_IN_STACK
        assert all(edge["source"] < edge["target"] for edge in scope["edges"] if edge["target"] >= 0)
        kinds |= {item["kind"] for item in scope["items"]}
    assert "section" in kinds


@pytest.mark.parametrize("fold", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_every_node_is_drawn_once_and_can_be_located_whatever_its_name(seed, fold):
    graph = sketch(random_lines(seed, 120, scoped=True))
    looker = Looker(graph, fold=fold)
    leaves = [item for scope in looker.every_scope() for item in scope["items"] if item["scope"] is None]
    assert len({item["node"] for item in leaves}) == len(leaves)
    assert sum(item["count"] for item in leaves) == len(graph.nodes)
    fresh = Looker(graph, fold=fold)
    for name in graph.nodes:
        fresh.assert_leads_to(name)


@pytest.mark.parametrize("seed", range(6))
def test_edges_followed_through_open_scopes_join_the_real_nodes(seed):
    graph = sketch(random_lines(seed, 80, scoped=True))
    drawn = nx.DiGraph()
    for scope in Looker(graph, fold=False).every_scope():
        for edge in scope["edges"]:
            ends = []
            for end, inward, outward in (("source", "out", "in"), ("target", "in", "out")):
                item, gate = scope["items"][edge[end]], edge[f"{end}_gate"]
                inner = item["node"] if item["scope"] is None else (item["scope"], inward, gate)
                ends.append((scope["path"], outward, gate) if edge[end] < 0 else inner)
            drawn.add_edge(*ends)
    for node in graph.nodes.values():
        for source in node.inputs:
            producer = source.removesuffix(":0")
            gates_only = drawn.subgraph([producer, node.name, *(each for each in drawn if isinstance(each, tuple))])
            assert nx.has_path(gates_only, producer, node.name)


def test_what_is_set_aside_says_how_to_bring_it_back():
    looker = Looker(sketch(layers(2)), aside=["encoder/layer_1"])
    assert looker.labels() == ["x", "encoder/layer_0", "y"]
    assert looker.locate("encoder/layer_1/Mul") == {"roles": [], "aside": ["encoder/layer_1"]}


def test_a_lone_top_scope_starts_open():
    looker = Looker(sketch("net/x Placeholder \n net/y Neg net/x"))
    assert first_expanded(looker.view, looker.options) == ["net"]


def test_the_scope_that_computes_starts_open_rather_than_the_one_that_stores_weights():
    lines = ["x Placeholder", "net/a/Neg Neg x", "net/a/Abs Abs net/a/Neg"]
    for number in range(6):
        weight = f"weights/layer_{number}/w"
        lines += [f"{weight} VariableV2", f"{weight}/read Identity {weight}"]
    lines += [f"net/b/AddN AddN net/a/Abs {' '.join(f'weights/layer_{number}/w/read' for number in range(6))}"]
    looker = Looker(sketch(lines))
    assert first_expanded(looker.view, looker.options)[0] == "net"


def test_the_scope_that_the_tour_says_to_open_starts_closed():
    (scope,) = re.findall(
        r"Double-click\*\* a box such as `(\w+)`", (ROOT / "examples/01_tour.ipynb").read_text("utf-8")
    )
    looker = Looker(gw.load(ROOT / "examples/models/shapes/model.ckpt.meta"), "Model")
    assert scope in looker.labels()
    assert first_expanded(looker.view, looker.options) == []


def test_a_layer_has_the_role_of_what_it_computes_however_many_initializers_it_holds():
    items = Looker(gw.load(ROOT / "examples/models/shapes/model.ckpt.meta")).scope()["items"]
    roles = {item["label"]: item["role"] for item in items}
    assert {roles[layer] for layer in ("fine", "coarse", "combine", "classifier")} == {"model"}
    others = {"loss": "loss", "gradients": "gradient", "train": "optimizer", "save": "saver", "summaries": "summary"}
    assert others.items() <= roles.items()


def test_trace_dims_what_is_off_the_path():
    looker = Looker(sketch("x Placeholder \n a Neg x \n b Abs x \n c Exp a"))
    marks = looker.ask("trace", path="", node="a", way="downstream")["items"]
    assert {label for label, mark in zip(looker.labels(), marks, strict=True) if mark is None} == {"a", "c"}


@needs_data
def test_the_model_view_leaves_training_out_until_a_node_of_it_is_wanted():
    looker = Looker(gw.load(REFERENCE / "regression/model.ckpt.meta"), "Model")
    assert not {"gradients", "save", "optimizer", "init"} & set(looker.labels())
    assert looker.locate("save/RestoreV2") == {"roles": ["saver"], "aside": []}
    assert roles_showing(looker.view, looker.options, ["Dense1_bias"]) == ROLE_VIEWS["Model"]
    assert roles_showing(looker.view, looker.options, ["gradients"]) == ROLE_VIEWS["Training"]


@needs_data
def test_a_tf2_model_starts_inside_its_served_function():
    looker = Looker(gw.load(CORPUS / "keras-lstm"), "Model")
    assert {"lstm", "dense"} <= set(looker.labels(first_expanded(looker.view, looker.options)[-1]))


@needs_data
def test_a_tf2_model_with_many_signatures_starts_inside_the_default_one():
    graph = gw.load(CORPUS / "half-plus-two-tf2")
    looker = Looker(graph, "Model")
    (served,) = graph.signatures["serving_default"].outputs.values()
    assert first_expanded(looker.view, looker.options)[0] == served.name.replace(":0", ":f")


@each_corpus_model
def test_nodes_of_real_models_and_their_functions_can_be_located(entry):
    graph, rng = gw.load(entry["path"], checkpoint=False), random.Random(0)
    looker, instances = Looker(graph), first_instances(graph._model)
    assert len(instances) == len(graph.functions) + 1
    for instance in [instances[0]] * 15 + rng.sample(instances, min(len(instances), 12)):
        if len(instance.body):
            looker.assert_leads_to(instance.path(rng.randrange(len(instance.body))))


@pytest.mark.parametrize(("shape", "badge"), [((), "input"), ((4,), "flag")])
def test_a_single_number_is_marked_as_a_flag_only_beside_data(shape, badge):
    g = gw.Builder()
    g.Mul(g.placeholder("float32", shape, name="x"), g.placeholder("float32", (), name="factor"), name="y")
    badges = {pin["path"]: pin["badge"] for pin in Looker(g.graph()).ask("landmarks")["pins"]}
    assert badges == {"x:0": "input", "factor:0": badge, "y:0": "output"}
