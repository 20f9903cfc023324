"""Sets of data steps that grow into layers."""

from collections.abc import Iterable
from dataclasses import dataclass

from graphwidget.analysis.layers.steps import Step


@dataclass(eq=False)
class Group:
    steps: list[Step]
    kind: str = ""
    """Empty unless it has a core, such as a convolution, which makes it a layer whatever its scope."""
    core: Step | None = None
    scope: str = ""
    """The name scope that is its own, if it has one."""

    @property
    def sources(self) -> list[Step]:
        own = set(self.steps)
        return list(dict.fromkeys(each for step in self.steps for each in step.data_inputs if each not in own))

    @property
    def users(self) -> list[Step]:
        own = set(self.steps)
        return list(dict.fromkeys(each for step in self.steps for each in step.users if each not in own))


class Groups:
    """Each step is in one group, at first by itself."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.of = {step: Group([step]) for step in steps}
        """Its keys are in flow order."""

    def all(self) -> list[Group]:
        return list(dict.fromkeys(self.of.values()))

    def join(self, steps: Iterable[Step], kind: str = "", core: Step | None = None) -> Group:
        """Makes one group of theirs. Without a `kind`, it takes that of the first which has one."""
        groups = list(dict.fromkeys(self.of[step] for step in steps if step in self.of))
        leader = next((group for group in groups if group.kind), groups[0])
        joined = max(groups, key=lambda group: len(group.steps))
        joined.kind, joined.core, joined.scope = kind or leader.kind, core or leader.core, leader.scope
        for group in groups:
            if group is not joined:
                joined.steps += group.steps
                self.of.update(dict.fromkeys(group.steps, joined))
        return joined

    def is_free(self, step: Step) -> bool:
        return step in self.of and not self.of[step].kind
