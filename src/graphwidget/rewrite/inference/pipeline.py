"""The order of the passes. Flags come before freezing, since a branch for training may hold what cannot be frozen."""

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphwidget.analysis.shapes import dtype_of, shape_of
from graphwidget.errors import GraphError
from graphwidget.formats.declaring import Terminals, declare_signature
from graphwidget.model import kinds
from graphwidget.model.dtypes import Array
from graphwidget.model.edges import Endpoint
from graphwidget.model.model import Model, Origin
from graphwidget.model.paths import BodyInstance, first_instances, split_path, tensor_path
from graphwidget.rewrite.cautions import cautions, some_names
from graphwidget.rewrite.extraction import Extraction
from graphwidget.rewrite.inference.draft import Draft
from graphwidget.rewrite.inference.stages import (
    decide_branches,
    drop_stale_attrs,
    freeze,
    simplify_all,
    with_needed_calls_opened,
)
from graphwidget.rewrite.inference.state import expose_state
from graphwidget.rewrite.inference.terminals import Feeds, choose_feeds, default_outputs, own_key, signed_tensors
from graphwidget.rewrite.tables import Evaluator
from graphwidget.rewrite.values import fitted, with_values

_KIND = "Inference graph"


def is_for_inference(model: Model) -> bool:
    return model.origin.kind == _KIND


def for_inference(
    model: Model,
    outputs: Sequence[str] | None,
    inputs: Sequence[str],
    fix: Mapping[str, Any],
    evaluator: Evaluator,
    values: Mapping[str, Array] | None = None,
    *,
    must_fit: bool = False,
) -> Model:
    """`values` gives each variable's value by name, in place of the checkpoint.

    Variables that are too large for a GraphDef stay as the result's weights, or with `must_fit` are refused unread.
    """
    model.refuse_tflite("converted, and is already made for inference")
    label, (signed_inputs, signed_outputs) = model.origin.label, signed_tensors(model)
    real_keys = model.origin.signed_keys if is_for_inference(model) else (signed_inputs, signed_outputs)
    if outputs is not None and not outputs:
        raise GraphError("A graph for inference needs at least one output. `graph.outputs()` suggests some.")
    keys = {name: key for key, name in signed_outputs.items()}
    paths = [tensor_path(model, name) for name in outputs or ()]
    results = {keys.get(path, own_key(path)): path for path in paths} or default_outputs(model)
    fix = {signed_inputs.get(name, name): value for name, value in fix.items()}
    model = with_needed_calls_opened(model, list(results.values()), [*inputs, *fix])
    body = model.body

    def find(path: str) -> Endpoint:
        return body.find_tensor(split_path(model, path)[1])

    wanted = {key: find(path) for key, path in results.items()}
    signed = {find(path): key for key, path in signed_inputs.items()}
    given = list(dict.fromkeys(map(find, inputs)))
    fixed = {find(name): _flag_value(model, find(name), value) for name, value in fix.items()}
    feeds = choose_feeds(model, list(wanted.values()), given, list(signed), fixed)
    extraction = Extraction(model, [*feeds.inputs, *(each for each in feeds.fixed if not _is_variable(model, each))])
    extraction.add(wanted.values())

    def name_of(tensor: Endpoint) -> str:
        name = extraction.name_of(tensor)
        return f"{name}:{tensor[1] if tensor not in (*feeds.inputs, *feeds.fixed) else 0}"

    kept = map(extraction.name_of, [*wanted.values(), *given])
    draft = Draft(model, extraction.graph_def(), kept, Counter())
    if ghosts := [draft.body.names[node] for node in draft.body.ghosts]:
        raise GraphError(f"{label} lacks {some_names(ghosts)}, which the outputs need. Cut after them with `inputs`.")
    if set_here := {body.names[each[0]]: value for each, value in feeds.fixed.items() if _is_variable(model, each)}:
        model = with_values(model, set_here)
        values = values and ChainMap({name: model.variables[name].value for name in set_here}, dict(values))
    notes = _fix_flags(draft, model, extraction, feeds)
    decide_branches(draft)
    state = expose_state(draft, lambda name: values[name] if values else np.asarray(evaluator(model)([f"{name}:0"])[0]))
    lost_state = freeze(draft, model, values, evaluator, must_fit)
    simplify_all(draft, only_idle_dropout=feeds.may_train)

    places = {tensor: place for place, tensor in enumerate(dict.fromkeys([*given, *signed]))}
    fed = sorted([*feeds.inputs, *feeds.optional], key=lambda tensor: places.get(tensor, len(places)))
    fed = [each for each in fed if extraction.name_of(each) in draft.body.index]
    notes += [f"made {body.tensor_name(each)} the placeholder {name_of(each)}" for each in fed if each[1]]
    notes += [f"made the state {name} an input, whose next value is {after}" for name, after in state.items()]
    input_names = {signed.get(each, own_key(name_of(each))): name_of(each) for each in fed}
    output_names = {key: name_of(tensor) for key, tensor in wanted.items()}
    input_names |= {name: f"{name}:0" for name in state}
    output_names |= {name: f"{name}:0" for name in state.values()}
    declare_signature(
        draft.model.meta, "serving_default", *(_described(draft, each) for each in (input_names, output_names))
    )
    changes = [*notes, *map(_counted, draft.done.items())]
    unnamed = frozenset(key for tensor, key in signed.items() if tensor not in given and key in real_keys[0])
    signed_keys = unnamed, frozenset(() if outputs else real_keys[1])
    origin = Origin(
        f"{label} for inference", _KIND, assets=model.origin.assets, changes=changes, signed_keys=signed_keys
    )
    result = Model(draft.model.graph_def, origin, draft.model.meta_graph, draft.model.weights)
    found = [*cautions(result, lost_state, evaluator), *(() if feeds.may_train else _training_norms(result))]
    return replace(result, file_warnings=found)


def _is_variable(model: Model, tensor: Endpoint) -> bool:
    return model.body.ops[tensor[0]] in kinds.VARIABLE


def _flag_value(model: Model, tensor: Endpoint, value: Any) -> Array:
    body, main = model.body, BodyInstance(model.body)
    variable = model.variables.get(body.names[tensor[0]])
    dtype, shape = (
        (variable.dtype, variable.shape)
        if variable
        else (dtype_of(model, main, *tensor), shape_of(model, main, *tensor))
    )
    return fitted(f'Cannot fix "{body.tensor_name(tensor)}"', value, dtype, shape)


def _fix_flags(draft: Draft, model: Model, extraction: Extraction, feeds: Feeds) -> list[str]:
    body, notes = draft.body, []
    used = body.edges.producers.reach(body.index[name] for name in draft.kept)
    for tensor, given in feeds.fixed.items():
        node, value = body.index.get(extraction.name_of(tensor)), _flag_value(model, tensor, given)
        if node is None or not used[node]:
            continue
        if body.ops[node] in kinds.VARIABLE:
            for user in body.nodes_with_op(kinds.READ):
                is_read = body.source_of(body.edges.data_inputs(user)[0]) == (node, 0)
                if is_read and body.output_dtypes(user) != ["resource"] and draft.unconditional[user]:
                    draft.define_constant(user, value, draft.awaited(user))
        else:
            draft.define_constant(node, value)
        notes.append(f"fixed {own_key(model.body.tensor_name(tensor))}" + (f" to {value!s}" if not value.ndim else ""))
    for node in (body.index[name] for name in map(extraction.name_of, feeds.defaulted) if name in body.index):
        draft.define(node, "Identity", [draft.tensor(body.edges.data_inputs(node)[0])])
        notes.append(f"fixed {body.names[node]} to its default")
    drop_stale_attrs(draft)
    return notes


def _described(draft: Draft, names: Mapping[str, str]) -> Terminals:
    model, main = draft.model, BodyInstance(draft.body)
    tensors = {key: draft.body.find_tensor(name) for key, name in names.items()}
    return {
        key: (names[key], dtype_of(model, main, *tensor) or "float32", shape_of(model, main, *tensor))
        for key, tensor in tensors.items()
    }


def _counted(item: tuple[str, int]) -> str:
    (text, noun), count = item[0].split("|"), item[1]
    return text.format(f"{count:,} {noun}{'s' * (count != 1)}")


def _training_norms(model: Model) -> Iterator[str]:
    if names := [
        instance.path(node)
        for instance in first_instances(model)
        for node in instance.body.nodes_with_op(kinds.BATCH_NORM)
        if instance.body.current_attrs(node)["is_training"]
    ]:
        yield (
            f"Batch norm at {some_names(names)} uses each batch's own statistics, and no flag turns that off, so an "
            "item's result depends on the others in its batch. Export the model with it turned off."
        )
