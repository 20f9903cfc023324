"""Tells which value of a flag means inference."""

import re
from collections.abc import Iterable

from graphwidget.analysis.endpoints.dropout import dropout_settings, value_without_dropout
from graphwidget.analysis.endpoints.flags import flag_kind
from graphwidget.model import kinds
from graphwidget.model.library import used_functions
from graphwidget.model.model import Model
from graphwidget.schema import protos

_TRAINING_WORDS = re.compile(r"(?i)(?<![a-z])(is)?(train(ing)?|learning_?phase)(_?(mode|phase|flag|ph|pl))?(_\d+)?$")
_INFERENCE_WORDS = re.compile(r"(?i)(?<![a-z])(is)?(test(ing)?|infer(ence)?|eval)(_?(mode|phase|flag|ph|pl))?(_\d+)?$")
_HANDING_ON = kinds.PASS_THROUGH | kinds.READ | kinds.RESHAPE | kinds.PLACEHOLDER | {"Cast"}


def inference_value(model: Model, node: int) -> bool | float | None:
    """For a placeholder or a variable. None if it is data, or nothing shows what it is for."""
    body = model.body
    variable = model.variables.get(body.names[node])
    if variable is not None and (variable.dtype, variable.shape) != ("bool", ()):
        return None
    if variable is None and (body.declared_shape(node) or any(body.stored_shapes(node))):
        return None
    if variable is not None or body.output_dtypes(node) == ["bool"]:
        when_false, when_true = _training_work(model, node)
        if when_false != when_true:
            return when_false > when_true
        if _INFERENCE_WORDS.search(body.names[node]):
            return True
        return False if _TRAINING_WORDS.search(body.names[node]) else None
    if body.names[node].endswith("keras_learning_phase"):  # it was once a number
        return 0
    return _without_dropout(model, node) if flag_kind(model, (node, 0)) else None


def _without_dropout(model: Model, node: int) -> float | None:
    body = model.body
    if (neutral := value_without_dropout(body, node)) is not None:
        reached = body.edges.consumers.reach([node], body.has_op(kinds.RANDOM))
        return neutral if any(reached[setting] for _, (setting, _), _ in dropout_settings(body)) else None
    # A loop or a branch of the newer kind takes it as an argument.
    for user in body.edges.consumers[node]:
        inputs = body.edges.data_inputs(user)[kinds.PASSED_INPUTS.get(body.ops[user], slice(0))]
        for function in body.callees(user).values() if (node, 0) in inputs else ():
            inner = model.functions[function]
            neutral = value_without_dropout(inner, inner.arguments[inputs.index((node, 0))])
            if neutral is not None and any(dropout_settings(inner)):
                return neutral
    return None


def _training_work(model: Model, flag: int) -> list[int]:
    """How many dropouts and batch norms in training mode each of its two values turns on."""
    body, work = model.body, [0, 0]
    masks = {mask for mask, _, _ in dropout_settings(body)}
    sides: tuple[list[int], list[int]] = ([], [])
    forms = [(flag, 0)]
    for form, flipped in forms:
        for user in set(body.edges.consumers[form]):
            op, inputs = body.ops[user], body.edges.producers[user]
            if op in kinds.SWITCH and inputs[1] == form:
                for port, inner in body.edges.out_of(user):
                    sides[max(port, 0) ^ flipped].append(inner)
            elif op in kinds.IF and inputs[0] == form:
                for side, function in enumerate(body.callees(user).values()):  # "else" sorts before "then"
                    called = used_functions([protos.NodeDef(op=function)], model.graph_def.library)
                    for inner_body in (model.functions[each.signature.name] for each in called):
                        norms = _training_norms(map(inner_body.node_def, inner_body.nodes_with_op(kinds.BATCH_NORM)))
                        work[side ^ flipped] += norms + len(list(dropout_settings(inner_body)))
            elif inputs[0] == form and (op in _HANDING_ON or op == "LogicalNot"):
                forms.append((user, flipped ^ (op == "LogicalNot")))
    for side, seeds in enumerate(sides):
        inside = body.edges.consumers.reach(
            (each for each in seeds if body.ops[each] not in kinds.MERGE), body.has_op(kinds.MERGE)
        )
        norms = _training_norms(body.node_def(each) for each in body.nodes_with_op(kinds.BATCH_NORM) if inside[each])
        work[side] += norms + sum(bool(inside[mask]) for mask in masks)
    return work


def _training_norms(norms: Iterable[protos.NodeDef]) -> int:
    return sum("is_training" not in each.attr or each.attr["is_training"].b for each in norms)
