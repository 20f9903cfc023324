"""The names that hint at a node's purpose."""

import re

TORCH_BOUNDARY = "IO Node"
"""How PyTorch's exporter marks both inputs and outputs."""

GRADIENT_NAME = re.compile(r"gradient(s(_\d+)?|_tape)/")
DERIVATIVE_NAME = re.compile(r"_grad(_\d+)?/")
LOSS_NAME = re.compile(
    r"(?<![a-z])(loss(es)?|cost|objective|xent(ropy)?|cross_?entropy|accuracy|metrics?|regulari[sz](er|ation))(?![a-z])"
    r"|(?<=[a-z])(Loss|Regularizer|Accuracy|[Cc]ross[Ee]ntropy)|(?<![A-Za-z])(Loss|Cost|Accuracy|Metric|Regularizer)"
)
METRIC_STATE_NAME = re.compile(r"(^|/)(total|count|(true|false)_(posi|nega)tives)(_\d+)?$")
OPTIMIZER_STATE_NAME = re.compile(
    r"(?i)(^|/)(global_step|iter(ations?)?|(current_)?learning_rate|decay|momentum|beta_?\d_power|beta_\d|n?adam(ax|w)?"
    r"|rmsprop|adagrad|adadelta|ftrl|sgd|optimizer|ExponentialMovingAverage)(_\d+)?(/|$)"
)
_NUMBERING = re.compile(r"_\d+(?=/|$)")
_DEFAULT_NAMES = frozenset({"truediv", "stridedslice", "stack", "unstack", "convolution", "randomuniform", "tofloat"})


def has_own_name(name: str, op: str) -> bool:
    """Whether a person chose the name, where TensorFlow would derive one from the op."""
    word = _NUMBERING.sub("", name.rpartition("/")[2]).replace("_", "").lower()
    is_from_op = word in op.lower() if len(word) > 2 else word == op.lower()  # "y" is in "Identity" by chance
    return not is_from_op and word not in _DEFAULT_NAMES
