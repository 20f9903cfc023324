"""Tells which value of a flag means inference."""

import re

from graphwidget.analysis.endpoints.dropout import dropout_settings, value_without_dropout
from graphwidget.analysis.endpoints.flags import flag_kind
from graphwidget.analysis.endpoints.signatures import find_signatures
from graphwidget.model import kinds
from graphwidget.model.body import Body
from graphwidget.model.library import used_functions
from graphwidget.model.model import Model
from graphwidget.model.tensors import decode_tensor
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
        names = [body.names[node], *(each.inputs.get((node, 0), "") for each in find_signatures(model))]
        if any(map(_INFERENCE_WORDS.search, names)):
            return True
        return False if any(map(_TRAINING_WORDS.search, names)) else None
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
    """How much that only training needs each of its two values turns on."""
    body, work = model.body, [0, 0]
    sides: tuple[list[int], list[int]] = ([], [])
    forms = [(flag, 0)]
    for form, flipped in forms:
        for user in set(body.edges.consumers[form]):
            op, inputs = body.ops[user], body.edges.producers[user]
            if op in kinds.SWITCH and inputs[1] == form:
                for port, inner in body.edges.out_of(user):
                    sides[max(port, 0) ^ flipped].append(inner)
            elif op in kinds.SELECT and inputs[0] == form:
                for side, choice in enumerate((inputs[2], inputs[1])):
                    work[side ^ flipped] -= _equals(body, choice, value_without_dropout(body, user))
            elif op == "Mul":  # the flag as a number, times a rate
                work[flipped] -= value_without_dropout(body, user) == 0
            elif op in kinds.IF and inputs[0] == form:
                for side, function in enumerate(body.callees(user).values()):  # "else" sorts before "then"
                    work[side ^ flipped] += _work_of_function(model, function, value_without_dropout(body, user))
            elif inputs[0] == form and (op in _HANDING_ON or op == "LogicalNot"):
                forms.append((user, flipped ^ (op == "LogicalNot")))
    merges = body.has_op(kinds.MERGE)
    for side, seeds in enumerate(sides):
        inside = body.edges.consumers.reach((each for each in seeds if not merges[each]), merges)
        work[side] += sum(bool(inside[node]) for node in _training_nodes(body))
        for merge in body.nodes_with_op(kinds.MERGE) if seeds else ():
            choices = (each for each in body.edges.producers[merge] if inside[each])
            work[side] -= sum(_equals(body, each, value_without_dropout(body, merge)) for each in choices)
    return work


def _work_of_function(model: Model, name: str, neutral: float | None) -> int:
    """`neutral` is the result that turns a dropout off."""
    called = used_functions([protos.NodeDef(op=name)], model.graph_def.library)
    body = model.functions[name]
    work = sum(len(_training_nodes(model.functions[each.signature.name])) for each in called)
    return work - any(_equals(body, body.edges.producers[result][0], neutral) for result in body.results)


def _training_nodes(body: Body) -> list[int]:
    norms = [node for node in body.nodes_with_op(kinds.BATCH_NORM) if body.current_attrs(node)["is_training"]]
    return [*norms, *(mask for mask, _, _ in dropout_settings(body))]


def _equals(body: Body, node: int, number: float | None) -> bool:
    source = body.node_def(body.source_of((node, 0))[0])
    if number is None or source.op not in kinds.CONSTANT:
        return False
    return bool((decode_tensor(source.attr["value"].tensor) == number).all())
