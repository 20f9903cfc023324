"""The passes in groups, each repeated until it changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.model.weights import MemoryWeights
from graphwidget.rewrite.cutting import with_calls_opened
from graphwidget.rewrite.freezing import freeze_variables
from graphwidget.rewrite.inference.batch_norm import expand_batch_norms, fold_into_layers
from graphwidget.rewrite.inference.branches import choose_branches, remove_dead_branches
from graphwidget.rewrite.inference.constants import fold_constants, fold_sizes
from graphwidget.rewrite.inference.draft import Draft
from graphwidget.rewrite.inference.dropout import remove_dropout
from graphwidget.rewrite.inference.functions import simplify_functions
from graphwidget.rewrite.inference.plumbing import remove_checks, remove_pass_throughs, remove_waiting
from graphwidget.rewrite.inlining import inline_calls
from graphwidget.rewrite.tables import Evaluator, freeze_tables
from graphwidget.runtime.setup import find_tables

Pass = tuple[Callable[[Draft], int], str]
"""It returns how many changes it made, which the text reports."""

_BRANCH_PASSES: Sequence[Pass] = (
    (fold_constants, "folded {} into constants|node"),
    (remove_dead_branches, "decided {}|branching node"),
    (choose_branches, "decided {}|branching node"),
)
_NORM_PASSES: Sequence[Pass] = (
    (fold_into_layers, "folded batch norm or scaling into {}|layer"),
    (expand_batch_norms, "made a product and a sum of {}|batch norm"),
)


def simplify_all(draft: Draft, only_idle_dropout: bool) -> None:
    simplify = partial(_simplify, only_idle_dropout=only_idle_dropout)
    simplify(draft)
    simplify_functions(draft, simplify)
    drop_stale_attrs(draft)


def with_needed_calls_opened(model: Model, outputs: Sequence[str], inputs: Sequence[str]) -> Model:
    """With the calls that the outputs need written out. Those that make a table stay, for freezing to replace."""
    model, outputs, _ = with_calls_opened(model, outputs, inputs)
    needed = model.body.edges.producers.reach(model.body.find_tensor(name)[0] for name in outputs)
    needed[list(model.derive(find_tables))] = False

    def is_wanted(instance: BodyInstance) -> bool:
        assert instance.caller is not None
        outer, call, _ = instance.caller
        return outer.caller is not None or bool(needed[call])

    return inline_calls(model, is_wanted)


def freeze(
    draft: Draft, model: Model, values: Mapping[str, Array] | None, evaluator: Evaluator, must_fit: bool = False
) -> set[str]:
    graph_def, names = draft.model.graph_def, draft.body.index
    count = len(draft.body.nodes_with_op(kinds.VARIABLE))
    lost_state, outside = freeze_variables(model, graph_def, draft.kept, values, evaluator, must_fit)
    if count > len(outside):
        draft.done["froze {}|variable"] = count - len(outside)
    if outside:
        draft.done["kept the values of {} outside the graph, which holds at most 2 GiB|variable"] = len(outside)
        draft.model = replace(draft.model, weights=MemoryWeights("the frozen values", outside))
    tables = {model.body.names[node]: made for node, made in model.derive(find_tables).items()}
    freeze_tables(model, graph_def, {name: made for name, made in tables.items() if name in names}, evaluator)
    draft.commit()
    draft.inline()
    return lost_state


def _simplify(draft: Draft, only_idle_dropout: bool) -> None:
    passes: list[Pass] = [
        (remove_checks, "removed {}|check"),
        (remove_waiting, ""),
        (remove_pass_throughs, "removed {}|pass-through"),
        *_BRANCH_PASSES,
        (partial(remove_dropout, only_idle=only_idle_dropout), "removed {}|dropout"),
    ]
    drop_stale_attrs(draft)
    _repeat(draft, passes)
    if _apply(draft, [(fold_sizes, "folded {} into constants|node")]):
        _repeat(draft, passes)
    _apply(draft, _NORM_PASSES)


def decide_branches(draft: Draft) -> None:
    _repeat(draft, _BRANCH_PASSES)


def _repeat(draft: Draft, passes: Sequence[Pass]) -> None:
    while _apply(draft, passes):
        pass


def _apply(draft: Draft, passes: Sequence[Pass]) -> bool:
    changed = False
    for run, text in passes:
        if count := run(draft):
            draft.commit()
            draft.done.update({text: count} if text else {})
            changed = True
    return changed


def drop_stale_attrs(draft: Draft) -> None:
    """Stored shapes and colocations describe the graph as it was."""
    for node_def in draft.model.graph_def.node:
        for key in ("_class", "_output_shapes") if draft.model.op_defs.get(node_def.op) else ("_class",):
            if key in node_def.attr:
                del node_def.attr[key]
    draft.commit()
