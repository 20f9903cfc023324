"""Where each function is used."""

from collections.abc import Mapping
from itertools import takewhile

from graphwidget.model.model import Model
from graphwidget.model.paths import Place, first_places


def first_call_sites(model: Model) -> Mapping[str, Place]:
    """Each function as its shallowest caller uses it, which gives its nodes a path. Lacks those that nothing calls."""
    return model.derive(_first_call_sites)


def _first_call_sites(model: Model) -> dict[str, Place]:
    # Functions that nothing calls come last, and the first of them has no caller.
    called = takewhile(lambda place: place.caller, first_places(model)[1:])
    return {place.body.function.signature.name: place for place in called if place.body.function is not None}
