"""What each op is. Outside `ops/`, this is the only place that lists op names.

Ask by name: `op in kinds.VARIABLE`, or `body.has_op(kinds.CALL)`.
"""

import re


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


class Pattern:
    """A kind with too many members to list. It also holds custom ops that follow TensorFlow's naming."""

    def __init__(self, expression: str) -> None:
        self._search = re.compile(expression).search

    def __contains__(self, op: object) -> bool:
        return self._search(str(op)) is not None


# Where values come from.
CONSTANT = _ops("Const HostConst")
REQUIRED_PLACEHOLDER = _ops("Placeholder PlaceholderV2")
PLACEHOLDER = REQUIRED_PLACEHOLDER | {"PlaceholderWithDefault"}
RANDOM = Pattern(r"^(Stateless)?(Random(Standard)?(Normal|Uniform)|TruncatedNormal)")

# Variables.
REF_VARIABLE = _ops("Variable VariableV2 AutoReloadVariable")
VARIABLE = REF_VARIABLE | {"VarHandleOp"}
ASSIGN = _ops("Assign AssignVariableOp")
INITIALIZED_CHECK = _ops("IsVariableInitialized VarIsInitializedOp")
OPTIMIZER_STEP = Pattern(r"^(Resource)?(Sparse)?Apply[A-Z]")
SAVE = _ops("Save SaveV2 SaveSlices MergeV2Checkpoints")
RESTORE = _ops("Restore RestoreV2 RestoreSlice")

# Control flow and functions.
SWITCH = _ops("Switch RefSwitch")
MERGE = _ops("Merge RefMerge")
ENTER = _ops("Enter RefEnter")
EXIT = _ops("Exit RefExit")
NEXT_ITERATION = _ops("NextIteration RefNextIteration")
ARGUMENT = _ops("_Arg _DeviceArg")
RESULT = _ops("_Retval _DeviceRetval")
CALL = _ops("PartitionedCall StatefulPartitionedCall TPUPartitionedCall")
IF = _ops("If StatelessIf")
BRANCH = IF | _ops("Case StatelessCase")
WHILE = _ops("While StatelessWhile")

# Ops that compute nothing.
IDENTITY = _ops("Identity RefIdentity")
PASS_THROUGH = IDENTITY | SWITCH | ENTER
"""They hand on their first input as it is, even a variable or a handle."""
SHAPE_READ = _ops("Shape ShapeN Size Rank ZerosLike OnesLike VariableShape")
"""They ignore their input's values."""
