"""The work that a loader does once before any run: filling tables, and a SavedModel's init op."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from graphwidget.model import kinds
from graphwidget.model.body import split_port
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.runtime.pipelines import resource_of, users_of
from graphwidget.runtime.state import ResourceKey, resource_key

_INIT_COLLECTIONS = ("table_initializer", "saved_model_main_op", "legacy_init_op")
_INIT_SIGNATURE = "__saved_model_init_op"
_WRITING_OPS = kinds.TABLE_WRITE | kinds.ASSIGN | kinds.ACCUMULATE


class TableMaker(NamedTuple):
    """The node that makes a table."""

    instance: BodyInstance
    node: int

    @property
    def op(self) -> str:
        return self.instance.body.ops[self.node]

    @property
    def key(self) -> ResourceKey:
        return resource_key(self.instance, self.node)

    @property
    def is_mutable(self) -> bool:
        return self.op.startswith("Mutable")


def find_tables(model: Model) -> dict[int, TableMaker]:
    """By the node of the main graph that gives the handle, which is a call if the model was saved again."""
    body, tables = model.body, {}
    for handle in body.nodes_with_op(kinds.TABLE | kinds.CALL):
        instance, node, seen = BodyInstance(body), handle, set()
        while instance.body.ops[node] in kinds.CALL and instance.body.output_dtypes(node) == ["resource"]:
            inner = instance.enter(model, node, "f")
            if inner is None or inner.body in seen or len(inner.body.results) != 1:
                break
            seen.add(inner.body)
            instance, node = inner, resource_of(inner.body, inner.body.results[0])
        if instance.body.ops[node] in kinds.TABLE:
            tables[handle] = TableMaker(instance, node)
    return tables


def setup_nodes(model: Model) -> dict[ResourceKey, list[int]]:
    """For each table or variable, the nodes to run before its first use.

    They are picked one resource at a time, so that a run does not depend on the parts of an init op that it has
    no use for. The initializer of a variable with no stored value is not among them: that runs when it is first read.
    """
    body, instance = model.body, BodyInstance(model.body)
    roots = list(_init_ops(model))
    tables = model.derive(find_tables)
    if not roots and not tables:
        return {}
    in_init_op = body.edges.producers.reach(roots)
    restores = body.edges.consumers.reach(body.nodes_with_op(kinds.RESTORE))
    initializers = {each.initializer for each in model.variables.values() if each.key is None}
    setups: dict[ResourceKey, list[int]] = {}
    for resource in (*tables, *(node for node in body.nodes_with_op(kinds.VARIABLE) if in_init_op[node])):
        writers = [user for user in users_of(body, resource) if _writes(model, user, resource)]
        chosen = [user for user in writers if in_init_op[user] and not restores[user] and user not in initializers]
        if resource in tables:
            filling = [user for user in writers if body.ops[user] in kinds.TABLE_FILL]
            restoring = [user for user in filling if restores[user]][:1] if model.weights.entries else []
            if not chosen and not tables[resource].is_mutable:
                chosen = [user for user in filling if not restores[user]][:1]
            chosen = restoring + chosen
        if chosen:
            key = tables[resource].key if resource in tables else resource_key(instance, resource)
            setups.setdefault(key, []).extend(chosen)
    return setups


def setup_paths(model: Model) -> dict[ResourceKey, list[str]]:
    """`setup_nodes` by path, after the nodes of a TensorFlow 2 restore function that refill a mutable table."""
    body = model.body
    paths = {key: [body.names[node] for node in nodes] for key, nodes in model.derive(setup_nodes).items()}
    restore_op = body.index.get(split_port(model.meta.saver_def.restore_op_name)[0])
    if restore_op is not None and model.weights.entries:
        for table, made in model.derive(find_tables).items():
            if restore_op in users_of(body, table):
                key = made.key
                paths[key] = [*_imports_in_call(model, restore_op, table), *paths.get(key, [])]
    return paths


def _imports_in_call(model: Model, call: int, table: int) -> Iterator[str]:
    waiting, seen = [(BodyInstance(model.body), call, table)], set()
    while waiting:
        outer, call, handle = waiting.pop()
        instance = outer.enter(model, call, "f")
        if instance is None or instance.body in seen:
            continue
        seen.add(instance.body)
        for (source, _), argument in zip(outer.body.edges.data_inputs(call), instance.body.arguments, strict=False):
            users = users_of(instance.body, argument) if source == handle else []
            yield from (instance.path(user) for user in users if instance.body.ops[user] in kinds.TABLE_FILL)
            waiting += [(instance, user, argument) for user in users]


def _writes(model: Model, user: int, resource: int) -> bool:
    body = model.body
    if body.callees(user):
        return True
    return body.ops[user] in _WRITING_OPS and resource_of(body, user) == resource


def _init_ops(model: Model) -> Iterable[int]:
    names = [name for key in _INIT_COLLECTIONS for name in model.collection(key) if isinstance(name, str)]
    if _INIT_SIGNATURE in model.meta.signature_def:
        names += [output.name for output in model.meta.signature_def[_INIT_SIGNATURE].outputs.values()]
    nodes = (model.body.index.get(split_port(name)[0]) for name in names)
    return (node for node in nodes if node is not None)
