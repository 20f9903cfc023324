"""What can be told about each task before a run: its loop, its dtypes, and whether it may be dead or a reference."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from graphwidget.errors import RunError
from graphwidget.model import kinds
from graphwidget.model.attrs import Attrs
from graphwidget.model.body import MAX_OUTPUTS
from graphwidget.model.op_defs import OpDef
from graphwidget.ops.binding import completed_attrs
from graphwidget.runtime.pruning import FEED, INLINED_CALL, Pruned, Task

Frame = tuple[str, ...]
"""The names of the loops around a node, outermost first."""

_PASSING_OPS = kinds.ARGUMENT | kinds.RESULT | {INLINED_CALL}
_MOST_CYCLE_NAMES = 8


@dataclass(slots=True)
class Facts:
    dtypes: Sequence[str | None]
    op_def: OpDef | None = None
    attrs: Attrs | None = None
    frame: Frame = ()
    """Where it runs."""
    output_frame: Frame = ()
    """Where its outputs arrive, which differs for Enter and Exit."""
    may_be_dead: bool = False
    gives_ref: bool = False
    """Its first output (for a Switch, either) may be a variable that the consumer has yet to read."""
    ref_inputs: Sequence[int] = ()
    """The positions of the inputs that it takes as references."""
    origin: Task | None = None
    """The task that made the reference or handle which it gives."""
    every_frame: Frame = field(default=(), repr=False)
    """Like `output_frame`, but with the loops that feeds have cut open."""


def is_back_edge(source: Task, target: Task) -> bool:
    return source.op in kinds.NEXT_ITERATION and target.op in kinds.MERGE


def producers(task: Task) -> list[Task]:
    """What must run before a task, within one iteration."""
    sources = [source for source, _ in task.inputs] + task.controls
    return [source for source in sources if source.op != FEED and not is_back_edge(source, task)]


def flow_order(tasks: Sequence[Task]) -> list[Task]:
    waiting: dict[Task, int] = {}
    consumers: dict[Task, list[Task]] = defaultdict(list)
    for task in tasks:
        sources = producers(task)
        waiting[task] = len(sources)
        for source in sources:
            consumers[source].append(task)
    order = [task for task in tasks if not waiting[task]]
    for task in order:
        for consumer in consumers[task]:
            waiting[consumer] -= 1
            if not waiting[consumer]:
                order.append(consumer)
    if len(order) < len(tasks):
        raise _cycle_error({task: None for task in tasks if waiting[task]})
    return order


def _cycle_error(stuck: dict[Task, None]) -> RunError:
    task, trail = next(iter(stuck)), dict[Task, int]()
    while task not in trail:
        trail[task] = len(trail)
        task = next(source for source in producers(task) if source in stuck)
    cycle = [each.path for each in list(trail)[trail[task] :]][::-1]
    names = [task.path, *cycle[:_MOST_CYCLE_NAMES]] + ["..."] * (len(cycle) > _MOST_CYCLE_NAMES)
    return RunError(
        f'"{task.path}" depends on itself, in the cycle {" -> ".join(names)}. Feed one of these to break it.', task.path
    )


def analyse(pruned: Pruned) -> dict[Task, Facts]:
    """Facts for the feeds and then the tasks, producers first. Raises RunError for a graph that cannot run."""
    facts = {}
    for element, task in pruned.feeds:
        facts[task] = Facts(
            [element.instance.body.output_dtypes(element.node)[max(element.port or 0, 0) :][0]], origin=task
        )
    loops = _turning_loops(pruned.tasks)
    for task in flow_order(pruned.tasks):
        facts[task] = own = _signature(task, facts)
        _place_in_frame(task, own, facts, loops)
        _follow_references(task, own, facts)
        own.may_be_dead = (
            task.op in kinds.SWITCH
            or bool(own.output_frame)
            or any(facts[each].may_be_dead for each in producers(task))
        )
    return facts


def frame_name(enter: Task) -> str:
    return enter.instance.prefix + str(enter.instance.body.attrs(enter.node).get("frame_name"))


def _turning_loops(tasks: Sequence[Task]) -> set[str]:
    """A loop whose variables are all fed has lost its back edges. What is left of it runs once, like any graph."""
    merges = [[source for source, _ in task.inputs] for task in tasks if task.op in kinds.MERGE]
    turning = [sources for sources in merges if any(source.op in kinds.NEXT_ITERATION for source in sources)]
    return {frame_name(source) for sources in turning for source in sources if source.op in kinds.ENTER}


def _input_dtype(task: Task, source: Task, port: int, facts: dict[Task, Facts]) -> str | None:
    if source not in facts:  # a back edge
        return None
    if port >= len(facts[source].dtypes):
        raise RunError(f'"{task.path}" takes "{source.path}:{port}", an output which does not exist.', task.path)
    return facts[source].dtypes[port]


def _signature(task: Task, facts: dict[Task, Facts]) -> Facts:
    body = task.instance.body
    given = [_input_dtype(task, source, port, facts) for source, port in task.inputs]
    if task.op in _PASSING_OPS:
        return Facts(given)
    op_def = body.op_defs.current(task.op)
    if op_def is None:
        return Facts(body.output_dtypes(task.node))
    attrs = completed_attrs(body, task.node, op_def, given)
    expected = [(dtype, arg.is_ref) for arg in op_def.input_arg for dtype in arg.dtypes(attrs)]
    for (source, port), dtype, (wanted, _) in zip(task.inputs, given, expected, strict=False):
        if dtype != wanted and not {dtype, wanted} & {None, "invalid"}:
            message = f'"{task.path}" ({task.op}) takes {wanted}, but its input "{source.path}:{port}" is {dtype}.'
            raise RunError(message, task.path)
    dtypes = [dtype for arg in op_def.output_arg for dtype in arg.dtypes(attrs)]
    if len(dtypes) >= MAX_OUTPUTS:
        raise RunError(f'"{task.path}" ({task.op}) must have fewer than {MAX_OUTPUTS:,} outputs.', task.path)
    ref_inputs = [position for position, (_, is_ref) in enumerate(expected) if is_ref]
    return Facts(dtypes, op_def, attrs, ref_inputs=ref_inputs)


def _place_in_frame(task: Task, own: Facts, facts: dict[Task, Facts], loops: set[str]) -> None:
    sources = producers(task)
    every_frame = max((facts[source].every_frame for source in sources), key=len, default=())
    own.frame = tuple(name for name in every_frame if name in loops)
    strays = [source for source in sources if facts[source].output_frame != own.frame]
    if own.frame or task.op in kinds.NEXT_ITERATION:
        strays += [source for source, _ in task.inputs if source.op == FEED]
    if strays or (task.op in kinds.NEXT_ITERATION and loops and not own.frame):
        culprit = strays[0].path if strays else task.path
        raise RunError(
            f'"{culprit}" reaches "{task.path}" across the border of a loop. A tensor inside a loop cannot be fed '
            "while the loop turns: feed the loop's inputs, or the outputs of its Exit nodes.",
            task.path,
        )
    if task.op in kinds.ENTER:
        every_frame = (*every_frame, frame_name(task))
    elif task.op in kinds.EXIT:
        every_frame = every_frame[:-1]
    own.every_frame = every_frame
    own.output_frame = tuple(name for name in every_frame if name in loops)


def _follow_references(task: Task, own: Facts, facts: dict[Task, Facts]) -> None:
    first = facts.get(task.inputs[0][0]) if task.inputs else None
    declares_ref = bool(own.op_def and own.op_def.output_arg and own.op_def.output_arg[0].is_ref)
    aliases = first is not None and task.op in kinds.PASS_THROUGH
    own.gives_ref = declares_ref or bool(aliases and first and first.gives_ref)
    hands_on = aliases or declares_ref or task.op in kinds.ARGUMENT
    own.origin = first.origin if first and hands_on else task
