"""Records a snapshot in three parts: the scopes, the side panel, and what changes as the widget is used."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

from graphwidget.analysis.roles import Role
from graphwidget.model.paths import BodyInstance
from graphwidget.scheduler import Steps
from graphwidget.view.dispatch import outcome_of
from graphwidget.view.panels.recording import panel_requests
from graphwidget.view.picture.messages import Options, ScopeQuery
from graphwidget.view.picture.picture import picture_of
from graphwidget.view.running.controller import RunController
from graphwidget.view.running.job import Job
from graphwidget.view.settings import ROLE_VIEWS, Colouring, RunColouring
from graphwidget.view.snapshot.last_run import run_answers
from graphwidget.view.snapshot.locations import PictureWalk, name_scopes
from graphwidget.view.snapshot.names import covered_instances, name_index, present_roles
from graphwidget.view.snapshot.packing import Packer
from graphwidget.view.view import View

RECORDED_COLOURINGS: tuple[Colouring, ...] = ("device", "parameters", "bytes", "multiply_adds", *get_args(RunColouring))
"""The front end works the others out from the scopes and the run, except "change", which every diff records."""


class Recorder:
    def __init__(self, shown: View, *, weights: bool = False) -> None:
        # With a view of its own, it never holds a lock that a request from the browser needs.
        self._view = View(shown.model, shown.host)
        self._view.changes, self._view.comparison = shown.changes, shown.comparison
        self._shown = shown
        self._weights = weights

    def scopes(self) -> Steps[str]:
        """All that opening scopes and searching need."""
        packer = Packer()
        yield from self._record(packer, [("landmarks", {})])
        yield from self._record_scopes(packer, self._walks)
        pictures = [walk.index(self._scope_paths) for walk in self._walks]
        return packer.finish(pictures, name_index(self._view.model, self._instances))

    def details(self) -> Steps[str]:
        packer = Packer()
        # Nodes with the same op have much the same replies, which compress best side by side.
        by_op = ((op, instance.path(node)) for instance in self._instances for node, op in enumerate(instance.body.ops))
        nodes = [path for _, path in sorted(by_op)]
        scopes = _by_path(self._walks)
        yield from self._record(packer, panel_requests(self._view, nodes, scopes, weights=self._weights))
        return packer.finish()

    def latest(
        self, options: Options, colourings: Sequence[Colouring], job: Job | None, most_run_bytes: int
    ) -> Steps[str]:
        """The picture for `options` if they are not a role view's, some colourings, and a run."""
        packer, options = Packer(), self.plain(options)
        own = [] if any(walk.options == options for walk in self._walks) else [self._walk(options)]
        yield from self._record_scopes(packer, own)
        details = ((name, query) for query in _queries(own) for name in ("scope_details", "scope_costs"))
        yield from self._record(packer, ((name, query) for name, query in details if query["path"]))
        scopes = _queries(sorted([*own, *self._walks], key=lambda walk: walk.options != options))
        of_run = [by for by in colourings if by in get_args(RunColouring)]
        of_graph = [by for by in colourings if by not in of_run]
        yield from self._record(packer, (("colours", {**query, "by": by}) for by in of_graph for query in scopes))
        self._view.part(RunController).class_names = self._shown.part(RunController).class_names
        most_bytes = packer.size + most_run_bytes
        for answer in run_answers(self._view, job, scopes, of_run, weights=self._weights) if job else ():
            yield
            packer.add(*answer)
            if packer.size > most_bytes:
                break
        return packer.finish([walk.index(self._scope_paths) for walk in own])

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
    def _walks(self) -> list[PictureWalk]:
        views = [self.plain({"roles": roles, "aside": [], "fold": True}) for roles in ROLE_VIEWS.values()]
        return [self._walk(options) for at, options in enumerate(views) if options not in views[:at]]

    @cached_property
    def _scope_paths(self) -> list[str]:
        drawn = (path for walk in self._walks for path in walk.paths if path)
        return list(dict.fromkeys([*name_scopes(self._instances), *drawn]))

    def _walk(self, options: Options) -> PictureWalk:
        return PictureWalk(picture_of(self._view, options), options, self._instances)

    def _record_scopes(self, packer: Packer, walks: list[PictureWalk]) -> Steps[None]:
        for query in _by_path(walks):
            yield from self._record(packer, [("scope", query), ("shapes", query)])
            if self._view.comparison is not None:
                yield from self._record(packer, [("colours", {**query, "by": "change"})])

    def _record(self, packer: Packer, questions: Iterable[tuple[str, Mapping[str, Any]]]) -> Steps[None]:
        for name, query in questions:
            yield
            packer.add(name, query, outcome_of(self._view, name, query))


def _queries(walks: list[PictureWalk]) -> list[ScopeQuery]:
    return [{"options": walk.options, "path": path} for walk in walks for path in walk.paths]


def _by_path(walks: list[PictureWalk]) -> list[ScopeQuery]:
    """A scope is often the same in each role view, and then costs next to nothing if its replies are adjacent."""
    return sorted(_queries(walks), key=lambda query: query["path"])
