"""Records a snapshot in three parts: the scopes, the side panel, and what changes as the widget is used."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from graphwidget.analysis.roles import Role
from graphwidget.model.paths import BodyInstance
from graphwidget.view.dispatch import outcome_of
from graphwidget.view.panels.recording import panel_requests
from graphwidget.view.picture.messages import Options, ScopeQuery
from graphwidget.view.picture.picture import picture_of
from graphwidget.view.running.job import Job
from graphwidget.view.settings import ROLE_VIEWS, Colouring
from graphwidget.view.snapshot.last_run import run_answers
from graphwidget.view.snapshot.locations import Tour, name_scopes
from graphwidget.view.snapshot.names import covered_instances, name_index, present_roles
from graphwidget.view.snapshot.packing import Packer
from graphwidget.view.view import View

RECORDED_COLOURINGS: tuple[Colouring, ...] = ("device", "parameters", "bytes", "multiply_adds")
"""The front end works the others out from the scopes and the run, except "change", which every diff records."""


class Recorder:
    def __init__(self, shown: View, *, weights: bool = False, pace: Callable[[], None] = lambda: None) -> None:
        """`pace` is called between small pieces of work. It may wait, or raise to stop the recording."""
        # With a view of its own, it never holds a lock that a request from the browser needs.
        self._view = View(shown.model, shown.host)
        self._view.changes = shown.changes
        self._weights = weights
        self._pace = pace

    def scopes(self) -> str:
        """All that opening scopes and searching need."""
        packer = Packer()
        self._record(packer, [("landmarks", {})])
        self._record_scopes(packer, self._tours)
        pictures = [tour.index(self._scope_paths) for tour in self._tours]
        return packer.finish(pictures, name_index(self._view.model, self._instances, self._pace))

    def details(self) -> str:
        packer = Packer()
        # Nodes with the same op have much the same replies, which compress best side by side.
        by_op = ((op, instance.path(node)) for instance in self._instances for node, op in enumerate(instance.body.ops))
        nodes = [path for _, path in sorted(by_op)]
        scopes = _by_path(self._tours)
        self._record(packer, panel_requests(self._view, nodes, scopes, weights=self._weights))
        return packer.finish()

    def latest(self, options: Options, colourings: Sequence[Colouring], job: Job | None, most_run_bytes: int) -> str:
        """The picture for `options` if they are not a role view's, some colourings, and a run."""
        packer, options = Packer(), self.plain(options)
        own = [] if any(tour.options == options for tour in self._tours) else [self._tour(options)]
        self._record_scopes(packer, own)
        details = ((name, query) for query in _queries(own) for name in ("scope_details", "scope_costs"))
        self._record(packer, ((name, query) for name, query in details if query["path"]))
        scopes = _queries(sorted([*own, *self._tours], key=lambda tour: tour.options != options))
        self._record(packer, (("colours", {**query, "by": by}) for by in colourings for query in scopes))
        most_bytes = packer.size + most_run_bytes
        for answer in run_answers(self._view, job, scopes, weights=self._weights) if job else ():
            self._pace()
            packer.add(*answer)
            if packer.size > most_bytes:
                break
        return packer.finish([tour.index(self._scope_paths) for tour in own])

    def plain(self, options: Options) -> Options:
        """Without the roles that no node has, so that equal pictures are recorded once."""
        roles = [role for role in self._roles if role in options["roles"]]
        return {"roles": roles, "aside": list(options["aside"]), "fold": options["fold"]}

    @cached_property
    def _roles(self) -> list[Role]:
        return present_roles(self._view.model)

    @cached_property
    def _instances(self) -> list[BodyInstance]:
        return covered_instances(self._view.model)

    @cached_property
    def _tours(self) -> list[Tour]:
        views = [self.plain({"roles": roles, "aside": [], "fold": True}) for roles in ROLE_VIEWS.values()]
        return [self._tour(options) for at, options in enumerate(views) if options not in views[:at]]

    @cached_property
    def _scope_paths(self) -> list[str]:
        drawn = (path for tour in self._tours for path in tour.paths if path)
        return list(dict.fromkeys([*name_scopes(self._instances), *drawn]))

    def _tour(self, options: Options) -> Tour:
        return Tour(picture_of(self._view, options), options, self._instances, self._pace)

    def _record_scopes(self, packer: Packer, tours: list[Tour]) -> None:
        for query in _by_path(tours):
            self._record(packer, [("scope", query), ("shapes", query)])
            if self._view.changes:
                self._record(packer, [("colours", {**query, "by": "change"})])

    def _record(self, packer: Packer, questions: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        for name, query in questions:
            self._pace()
            packer.add(name, query, outcome_of(self._view, name, query))


def _queries(tours: list[Tour]) -> list[ScopeQuery]:
    return [{"options": tour.options, "path": path} for tour in tours for path in tour.paths]


def _by_path(tours: list[Tour]) -> list[ScopeQuery]:
    """A scope is often the same in each role view, and then costs next to nothing if its replies are adjacent."""
    return sorted(_queries(tours), key=lambda query: query["path"])
