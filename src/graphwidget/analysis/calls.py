"""Where each function is used."""

from collections.abc import Mapping
from itertools import takewhile

from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance, first_instances


def first_call_sites(model: Model) -> Mapping[str, BodyInstance]:
    """Each function as its shallowest caller uses it, which gives its nodes a path. Lacks those that nothing calls."""
    return model.derive(_first_call_sites)


def _first_call_sites(model: Model) -> dict[str, BodyInstance]:
    # Functions that nothing calls come last, and the first of them has no caller.
    called = takewhile(lambda instance: instance.caller, first_instances(model)[1:])
    return {
        instance.body.function.signature.name: instance for instance in called if instance.body.function is not None
    }
