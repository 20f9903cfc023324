"""The main graph or one call of a function, with the view's options applied to its nodes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.problems.wiring import flagged_nodes
from graphwidget.analysis.roles import ROLES, node_roles
from graphwidget.model import kinds
from graphwidget.model.body import ARGUMENT, RESULT
from graphwidget.model.edges import Adjacency, Indices, Mask
from graphwidget.model.model import Model
from graphwidget.model.paths import BodyInstance
from graphwidget.view.picture.attachments import find_owners
from graphwidget.view.picture.messages import Hidden, Options
from graphwidget.view.picture.plumbing import direct_routes, fold_plumbing
from graphwidget.view.picture.wires import drawn_wires

_FEWEST_IN_FOREIGN_GRAPH = 20
_FOREIGN_SHARE = 0.9


def is_within(path: str, scope: str) -> bool:
    return path == scope or path.startswith(f"{scope}/")


class FilteredBody:
    def __init__(self, model: Model, instance: BodyInstance, options: Options) -> None:
        self.model = model
        self.instance = instance
        self.body = instance.body
        self.options = options
        self.roles = node_roles(model, self.body)
        self._has_shown_role = self._shown_by_role()
        self.visible = self._has_shown_role & ~self._set_aside()
        self.owner: Indices = np.arange(len(self.body), dtype=np.int32)
        hosts, routes = self.owner, direct_routes(self.body, self.visible)
        if options["fold"]:
            hosts, routes = fold_plumbing(self.body, self.visible)
            self.owner = find_owners(instance, hosts, routes)
        self.is_plumbing: Mask = hosts != np.arange(len(self.body))
        self.is_drawn: Mask = self.visible & (self.owner == np.arange(len(self.body)))
        self.wires = drawn_wires(self.body, routes, self.owner)

    def _shown_by_role(self) -> Mask:
        shown: Mask = np.array([role in self.options["roles"] for role in ROLES])[self.roles]
        # The call itself is shown, so opening it must show something.
        if self.instance.prefix and not (shown & ~self.body.has_op([ARGUMENT, RESULT])).any():
            shown[:] = True
        return shown

    def _set_aside(self) -> Mask:
        prefix = self.instance.prefix
        scopes = tuple(f"{path[len(prefix) :]}/" for path in self.options["aside"] if path.startswith(prefix))
        if not scopes:
            return np.zeros(len(self.body), bool)
        return np.array([f"{name}/".startswith(scopes) for name in self.body.names], bool)

    def why_hidden(self, node: int) -> Hidden | None:
        if self.visible[node]:
            return None
        return {
            "roles": [] if self._has_shown_role[node] else [ROLES[self.roles[node]]],
            "aside": [path for path in self.options["aside"] if is_within(self.instance.path(node), path)],
        }

    @cached_property
    def is_core(self) -> Mask:
        """The nodes of the model that a layer is built around."""
        cores: Mask = self.body.has_op(kinds.WEIGHTED) & self.is_drawn & (self.roles == ROLES.index("model"))
        for node in self.body.nodes_with_op(kinds.CALL):
            called = [self.model.functions.get(name) for name in self.body.callees(node).values()]
            cores[node] = self.is_drawn[node] and any(each and each.has_op(kinds.LAYER_CORE).any() for each in called)
        return cores

    @cached_property
    def role_ranks(self) -> NDArray[np.int_]:
        """How little each node's role says about its scope. A layer has more initializers and slots than ops."""
        is_upkeep = np.array([role in ("initializer", "saver", "summary") for role in ROLES])[self.roles]
        stores = self.body.has_op(kinds.VARIABLE | kinds.READ)
        return np.select([is_upkeep, stores & (self.roles != ROLES.index("model")), stores], [3, 2, 1], 0)

    @cached_property
    def attached(self) -> Adjacency:
        """The nodes that are attached to each node."""
        nodes = np.flatnonzero(self.visible & ~self.is_drawn)
        owners = self.owner[nodes]
        counts = np.bincount(owners, minlength=len(self.body))
        return Adjacency([0, *np.cumsum(counts).tolist()], nodes[np.argsort(owners, kind="stable")].tolist())

    def gathered(self, values: NDArray[np.generic]) -> NDArray[np.float64]:
        """Adds each attached node's value to its owner's."""
        shown = np.where(self.visible, values, 0).astype(float)
        return np.bincount(self.owner, shown, len(self.body)).astype(float)

    @cached_property
    def node_counts(self) -> NDArray[np.float64]:
        return self.gathered(np.ones(len(self.body)))

    @cached_property
    def warning_counts(self) -> NDArray[np.float64]:
        flagged = flagged_nodes(self.model, self.body)
        # In another framework's graph every op is unknown. A badge on each would say nothing.
        return self.gathered(flagged & (len(flagged) < _FEWEST_IN_FOREIGN_GRAPH or flagged.mean() < _FOREIGN_SHARE))

    def callees(self, node: int) -> list[str]:
        """The attrs through which a node opens into a function that the file has."""
        functions = self.model.functions
        return [attr for attr, name in self.body.callees(node).items() if name in functions] if functions else []
