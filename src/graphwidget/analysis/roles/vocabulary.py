"""The op types that give a node's purpose away, and the names that hint at it."""

import re

from graphwidget.model.body import CALL_OPS


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


PLACEHOLDERS = _ops("Placeholder PlaceholderV2 PlaceholderWithDefault")
TORCH_BOUNDARY = "IO Node"
"""How PyTorch's exporter marks both inputs and outputs."""
CALLS = CALL_OPS
FUNCTIONAL_CONTROL = _ops("If StatelessIf While StatelessWhile Case StatelessCase")
SAVES = _ops("Save SaveV2 SaveSlices MergeV2Checkpoints")
RESTORES = _ops("Restore RestoreV2 RestoreSlice")
ASSIGNS = _ops("Assign AssignVariableOp")
ADDITIONS = _ops("AssignAdd AssignAddVariableOp")
INITIALIZED_CHECKS = _ops("IsVariableInitialized VarIsInitializedOp")
RESOURCE_READS = _ops("ReadVariableOp ResourceGather ResourceGatherNd")
READS = _ops("Identity ReadVariableOp")
SWITCHES = _ops("Switch RefSwitch")
FORWARDERS = SWITCHES | _ops("Enter RefEnter Identity RefIdentity")
"""Ops that hand on their first input as it is."""
SHAPE_READS = _ops("Shape ShapeN Size Rank ZerosLike OnesLike VariableShape")
"""Ops that ignore their input's values."""
REDUCTIONS = _ops("Mean Sum L2Loss")
SUMS = _ops("Add AddV2 AddN BiasAdd")
COMPARISONS = _ops("Sub SquaredDifference Equal NotEqual")
"""How a prediction meets its label, where no op is made for that."""
CROSS_ENTROPIES = _ops("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits CTCLoss CTCLossV2")
SCORES = CROSS_ENTROPIES | _ops("InTopK InTopKV2 EditDistance ComputeAccidentalHits")
SQUASHES = _ops("Softmax LogSoftmax Sigmoid Tanh")
DECISIONS = _ops("ArgMax ArgMin TopK TopKV2 Multinomial CTCGreedyDecoder CTCBeamSearchDecoder")
HEADS = SQUASHES | DECISIONS | _ops("Relu Relu6 LeakyRelu Elu Selu Softplus DepthToSpace")
"""What networks end with."""
PENALTIES = _ops("L2Loss Square Abs")
"""What a regularizer does to a weight."""
ERRORS = PENALTIES | _ops("SquaredDifference Log Log1p")
GATHERS = _ops("Gather GatherV2 GatherNd")
CHECKS = _ops("Assert Print PrintV2")

is_product = re.compile(r"MatMul|Conv\dD|Depthwise|Einsum|RNN|LSTM|GRU|PartitionedCall|While").search
is_apply = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]").match
is_write = re.compile(r"Assign|(Resource)?(CountUpTo|StridedSliceAssign|Scatter(?!Nd$|NdNonAliasingAdd))").match
# Conv*BackpropInput is left out because it is also the forward op of a transposed convolution.
is_gradient = re.compile(
    r"Grad(V\d|WithShape)?$|BackpropFilter|^(BroadcastGradientArgs|SymbolicGradient|ConcatOffset)$|^Stack(Push|Pop)"
).search
is_summary = re.compile(r"Summary(V\d|FileWriter|DbWriter|Writer)?$").search
is_table_initializer = re.compile(r"InitializeTable|LookupTableImport").match
is_pipeline_end = re.compile(r"QueueDequeue|IteratorGetNext|ReaderRead|(Ordered)?(Map)?Unstage").match
is_pipeline = re.compile(
    r"Queue(V\d)?$|^Queue(Enqueue|Close|Size|IsClosed)|Dataset(V\d)?$|Iterator(?!GetNext)|Reader(V\d)?$"
    r"|^(Ordered)?(Map)?Stage"
).search
is_random = re.compile(r"(Stateless)?(Random(Standard)?(Normal|Uniform)|TruncatedNormal)").match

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
