"""A frozen, simplified graph that stands for one choice of fetches and feeds."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.library import copy_used_functions
from graphwidget.model.model import Model
from graphwidget.model.paths import first_instances, split_path
from graphwidget.model.tensors import Shape
from graphwidget.rewrite.cautions import some_names
from graphwidget.rewrite.extraction import Extraction
from graphwidget.rewrite.inference.draft import Draft
from graphwidget.rewrite.inference.stages import (
    decide_branches,
    drop_stale_attrs,
    freeze,
    simplify_all,
    with_needed_calls_opened,
)
from graphwidget.rewrite.tables import Evaluator

_CHANGES = (
    kinds.OPTIMIZER_STEP,
    kinds.WRITE,
    kinds.TABLE_WRITE | {"LookupTableRemoveV2"},
    kinds.ENQUEUE,
    kinds.QUEUE_CLOSE,
    kinds.SAVE,
)


def for_run(
    model: Model,
    outputs: Sequence[str],
    inputs: Mapping[str, Shape],
    flags: Mapping[str, Array],
    value_of: Callable[[str], Array],
    evaluator: Evaluator,
) -> tuple[Model, dict[str, str], dict[str, str]]:
    """Does just what that run would do: it sets no flag itself, and keeps dropout that drops something.

    Also gives the new name of each input and of each output.
    """
    model = with_needed_calls_opened(model, outputs, [*inputs, *flags])
    found = {path: model.body.find_tensor(split_path(model, path)[1]) for path in (*outputs, *inputs, *flags)}
    fed = [found[path] for path in (*inputs, *flags)]
    extraction = Extraction(model, fed, {found[path]: inputs.get(path, ()) for path in (*inputs, *flags)})
    extraction.add(found[path] for path in outputs)
    names = {path: f"{extraction.name_of(each)}:{0 if each in fed else each[1]}" for path, each in found.items()}
    kept = (extraction.name_of(found[path]) for path in (*outputs, *inputs))
    draft = Draft(model, extraction.graph_def(), kept, Counter())
    for path, value in flags.items():
        draft.define_constant(draft.body.find_tensor(names[path])[0], value)
    for node in draft.body.nodes_with_op({"PlaceholderWithDefault"}):
        draft.define(node, "Identity", [draft.tensor(draft.body.edges.data_inputs(node)[0])])
    drop_stale_attrs(draft)
    decide_branches(draft)
    copy_used_functions(draft.model.graph_def, draft.model.graph_def.library)
    draft.commit()
    refuse_changes(
        (instance.body.ops[node], instance.path(node))
        for instance in first_instances(draft.model)
        for node in range(instance.body.size)
    )
    held = (draft.body.names[node] for node in draft.body.nodes_with_op(kinds.VARIABLE))
    freeze(draft, model, {name: value_of(name) for name in held if name in model.variables}, evaluator)
    simplify_all(draft, only_idle_dropout=True)
    return draft.model, {path: names[path] for path in inputs}, {path: names[path] for path in outputs}


def refuse_changes(nodes: Iterable[tuple[str, str]]) -> None:
    """Takes each node's op and path. An optimizer's step is named first, since it explains the rest."""
    if found := sorted(
        (op not in kinds.OPTIMIZER_STEP, op, path) for op, path in nodes if any(op in kind for kind in _CHANGES)
    ):
        op, paths = found[0][1], [path for _, other, path in found if other == found[0][1]]
        raise RunError(
            f"This engine does no training and changes no state, but the run needs {op} (at {some_names(paths)}). "
            "Use the built-in engine. For state that carries between runs, `for_inference` makes inputs and outputs.",
            paths[0],
        )
