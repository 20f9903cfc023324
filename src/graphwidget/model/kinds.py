"""What each op is. Outside `ops/`, this is the only place that lists op names.

Ask by name: `op in kinds.VARIABLE`, or `body.has_op(kinds.CALL)`.
"""

import re

# TFLite keeps its own ops. One that does the work of a TensorFlow op, its twin, is of the same kinds.
_SPELLED_ALIKE = """
    ABS ADD ADD_N ARG_MAX ARG_MIN ATAN2 BITCAST BITWISE_XOR BROADCAST_ARGS BROADCAST_TO BUCKETIZE CAST CEIL COMPLEX_ABS
    COS CUMSUM DEPTH_TO_SPACE DEQUANTIZE DIV ELU EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD GATHER GATHER_ND
    GREATER GREATER_EQUAL IF IMAG LEAKY_RELU LESS LESS_EQUAL LOG LOG_SOFTMAX LOGICAL_AND LOGICAL_NOT LOGICAL_OR
    MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MEAN MINIMUM MIRROR_PAD MUL MULTINOMIAL NEG NON_MAX_SUPPRESSION_V4
    NON_MAX_SUPPRESSION_V5 NOT_EQUAL ONE_HOT PACK PAD POW RANDOM_STANDARD_NORMAL RANDOM_UNIFORM RANGE RANK REAL RELU
    RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 RIGHT_SHIFT ROUND RSQRT SCATTER_ND
    SEGMENT_SUM SELECT SELECT_V2 SHAPE SIGN SIN SLICE SOFTMAX SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V SQRT SQUARE
    SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE UNIQUE UNPACK UNSORTED_SEGMENT_MAX
    UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE WHILE ZEROS_LIKE
"""
_SPELLED_OTHERWISE = """
    AVERAGE_POOL_2D:AvgPool BATCH_MATMUL:BatchMatMulV2 BATCH_TO_SPACE_ND:BatchToSpaceND CONCATENATION:ConcatV2
    CONV_2D:Conv2D CONV_3D:Conv3D CONV_3D_TRANSPOSE:Conv3DBackpropInputV2 DENSIFY:Snapshot
    DEPTHWISE_CONV_2D:DepthwiseConv2dNative FAKE_QUANT:FakeQuantWithMinMaxArgs FULLY_CONNECTED:MatMul GELU:Elu
    HARD_SWISH:Elu L2_POOL_2D:AvgPool LOCAL_RESPONSE_NORMALIZATION:LRN LOGISTIC:Sigmoid MAX_POOL_2D:MaxPool PADV2:PadV2
    PRELU:LeakyRelu QUANTIZE:Cast REDUCE_ALL:All REDUCE_ANY:Any REDUCE_MAX:Max REDUCE_MIN:Min REDUCE_PROD:Prod
    RELU_0_TO_1:Relu6 RELU_N1_TO_1:Relu6 SPACE_TO_BATCH_ND:SpaceToBatchND STABLEHLO_CASE:Case
    STABLEHLO_COMPOSITE:PartitionedCall STABLEHLO_WHILE:While TOPK_V2:TopKV2 TRANSPOSE_CONV:Conv2DBackpropInput
    Convolution2DTransposeBias:Conv2DBackpropInput
"""
TFLITE_TWINS = {op: op.title().replace("_", "") for op in _SPELLED_ALIKE.split()} | dict(
    pair.split(":") for pair in _SPELLED_OTHERWISE.split()
)


def _ops(names: str) -> frozenset[str]:
    listed = set(names.split())
    return frozenset(listed | {op for op, twin in TFLITE_TWINS.items() if twin in listed})


class Pattern:
    """A kind with too many members to list. It also holds custom ops that follow TensorFlow's naming."""

    def __init__(self, expression: str) -> None:
        self._search = re.compile(expression).search

    def __contains__(self, op: object) -> bool:
        return self._search(TFLITE_TWINS.get(str(op), str(op))) is not None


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
FUNCTIONAL = CALL | BRANCH | WHILE
LOOP = WHILE | _ops("For LoopCond")
"""One of these stands for each loop."""
PASSED_INPUTS = {op: slice(int(op in BRANCH), -1 if op == "TPUPartitionedCall" else None) for op in FUNCTIONAL}
"""The inputs that become the function's arguments. The others choose a branch or a device."""
STACK_PUSH = _ops("StackPush StackPushV2")
STACK_POP = _ops("StackPop StackPopV2")

# Where values come from.
STORED_CONSTANT = _ops("BUFFER")
"""Its value is not in its node, but in the model's weights."""
CONSTANT = STORED_CONSTANT | _ops("Const HostConst")
REQUIRED_PLACEHOLDER = _ops("Placeholder PlaceholderV2")
PLACEHOLDER = REQUIRED_PLACEHOLDER | {"PlaceholderWithDefault"}
RANDOM = Pattern(r"^(Stateless)?(Random(Standard)?(Normal|Uniform)|TruncatedNormal)")
PYTHON_CALL = _ops("PyFunc PyFuncStateless EagerPyFunc")

# Input pipelines.
ENQUEUE = _ops("QueueEnqueue QueueEnqueueV2 QueueEnqueueMany QueueEnqueueManyV2")
DEQUEUE = _ops("QueueDequeue QueueDequeueV2 QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2")
TAKES_COUNT = DEQUEUE | _ops("TopK TopKV2")
"""Their second input, if they have one, is a single number."""
QUEUE_CLOSE = _ops("QueueClose QueueCloseV2")
PIPELINE_READ = _ops("""
    DatasetToSingleElement IteratorGetNext IteratorGetNextSync MultiDeviceIteratorGetNextFromShard
    ReaderRead ReaderReadV2 ReaderReadUpTo ReaderReadUpToV2 RecordInput
    InfeedDequeue InfeedDequeueTuple Unstage MapUnstage MapUnstageNoKey OrderedMapUnstage OrderedMapUnstageNoKey
""")
PIPELINE_END = DEQUEUE | PIPELINE_READ | {"IteratorGetNextAsOptional"}
"""They hand a pipeline's data to the model. All can be fed but the last, which gives a handle."""
PIPELINE = Pattern(
    r"Queue(V\d)?$|^Queue(Enqueue|Close|Size|IsClosed)|Dataset(V\d)?$|Iterator(?!GetNext)|Reader(V\d)?$"
    r"|^(Ordered)?(Map)?Stage"
)
INPUT = PLACEHOLDER | PIPELINE_END

# Ops that read a string in some format.
RECORD_PARSER = Pattern(r"^Parse(Single)?(Sequence)?Example")
IMAGE_FORMAT = {
    **dict.fromkeys(_ops("DecodePng DecodeJpeg DecodeImage"), "PNG"),
    **dict.fromkeys(_ops("DecodeAndCropJpeg ExtractJpegShape"), "JPEG"),
    "DecodeBmp": "BMP",
    "DecodeGif": "GIF",
}
"""The shortest format that each reads."""
RAW_READER = _ops("DecodeRaw DecodePaddedRaw")
PARSER = RAW_READER | _ops("DecodeWav DecodeCSV DecodeBase64 ParseTensor StringToNumber") | set(IMAGE_FORMAT)
"""Other than of records."""

# Ops that compute nothing.
IDENTITY = _ops("Identity RefIdentity")
PASS_THROUGH = IDENTITY | SWITCH | ENTER
"""They hand on their first input as it is, even a variable or a handle."""
NO_CHANGE = IDENTITY | _ops("IdentityN StopGradient PreventGradient Snapshot")
"""Each output is the input at its position, in a run that needs no gradients."""
RESHAPE = _ops("Reshape Squeeze ExpandDims")
REARRANGE = IDENTITY | RESHAPE | _ops("Cast Transpose")
COPY = _ops("Cast Bitcast Dequantize CheckNumerics CheckNumericsV2 Select SelectV2")
"""They count as arithmetic, but their result gives their input's values away."""
SHAPE_READ = _ops("Shape ShapeN Size Rank ZerosLike OnesLike VariableShape")
"""They ignore their input's values."""
CHECK = _ops("Assert Print PrintV2")
NUMBER_CHECK = _ops("CheckNumerics CheckNumericsV2")
SELECT = _ops("Select SelectV2")
NO_RESULT = SHAPE_READ | CHECK | SWITCH | ENTER | NEXT_ITERATION | _ops("NoOp LoopCond ControlTrigger TensorArrayV3")
"""What they give is never what a graph was built to compute."""

# Plumbing, which the picture folds away.
SIZE_READ = _ops("Shape ShapeN Size Rank VariableShape")
SHAPE_ARITHMETIC = REARRANGE | _ops("""
    Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Maximum Minimum Max Prod Range Fill ListDiff
    Concat ConcatV2 Pack Unpack Slice StridedSlice Gather GatherV2
""")
"""What shapes and axes are worked out with."""
TAKES_SHAPE = RESHAPE | _ops("Transpose Tile BroadcastTo Slice StridedSlice Pad PadV2 Mean Sum Max Min Prod")
"""Their inputs after the first are shapes, axes or positions."""
ASSERT = _ops("Assert")
GUARD = SWITCH | MERGE | IDENTITY | IF | {"NoOp"}
"""What TensorFlow wraps an assert in."""
CONDITION = SIZE_READ | _ops("""
    All Any Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalNot IsFinite IsNan Abs
""")

# Variables, tables and checkpoints.
REF_VARIABLE = _ops("Variable VariableV2 AutoReloadVariable")
VARIABLE = REF_VARIABLE | {"VarHandleOp"}
READ = IDENTITY | {"ReadVariableOp"}
"""They give the whole value of a variable of either sort."""
RESOURCE_READ = _ops("ReadVariableOp _ReadVariablesOp ResourceGather ResourceGatherNd")
INITIALIZED_CHECK = _ops("IsVariableInitialized VarIsInitializedOp")
ASSIGN = _ops("Assign AssignVariableOp")
INCREMENT = _ops("AssignAdd AssignAddVariableOp")
ACCUMULATE = INCREMENT | _ops("AssignSub AssignSubVariableOp")
NEW_VALUE = {"Assign": "Identity", "AssignAdd": "Add", "AssignSub": "Sub"}
"""The op that computes what each assignment to a reference stores."""
WRITE = Pattern(r"^(Assign|(Resource)?(CountUpTo|StridedSliceAssign|Scatter(?!Nd$|NdNonAliasingAdd)))")
"""They change a variable, other than as an optimizer's step."""
TABLE = _ops("""
    HashTable HashTableV2 MutableHashTable MutableHashTableV2 MutableHashTableOfTensors MutableHashTableOfTensorsV2
    MutableDenseHashTable MutableDenseHashTableV2
""")
TABLE_FROM_FILE = _ops("InitializeTableFromTextFile InitializeTableFromTextFileV2")
TABLE_FILL = TABLE_FROM_FILE | _ops("""
    InitializeTable InitializeTableV2 InitializeTableFromDataset LookupTableImport LookupTableImportV2
""")
TABLE_READ = _ops("LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2")
TABLE_WRITE = TABLE_FILL | _ops("LookupTableInsert LookupTableInsertV2")
SAVE = _ops("Save SaveV2 SaveSlices MergeV2Checkpoints")
RESTORE = _ops("Restore RestoreV2 RestoreSlice")
PARAMETER_PACK = _ops("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2")
"""A saver uses them to restore one variable from many stored values."""

# Networks.
LAYER_CORE = Pattern(r"MatMul|Conv\dD|Depthwise|Einsum|RNN|LSTM|GRU|PartitionedCall|While")
"""Where weights meet data, or a function in which they may."""
WEIGHTED = Pattern(r"MatMul|Conv\dD|Depthwise|Einsum|RNN|LSTM|GRU|While|LoopCond")
"""The picture draws a layer around each of these."""
GATHER = _ops("Gather GatherV2 GatherNd")
BATCH_NORM = _ops("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
ADD = _ops("Add AddV2")
ARITHMETIC = ADD | _ops("Sub Mul Div RealDiv")
PREPROCESSING = IDENTITY | ARITHMETIC | {"Cast"}
"""What is done to data on its way to the first layer, and leaves its shape alone."""
TAKES_IMAGES = BATCH_NORM | _ops("Conv2D Conv3D DepthwiseConv2dNative")
"""Their second input tells how many channels the first has."""
WINDOW = Pattern(r"^Conv\dD$|^Depthwise|Pool|Spectrogram")
"""They give nothing for an input that is smaller than their window."""
SUM = ADD | _ops("AddN BiasAdd BiasAddV1")
PROBABILITY = _ops("Softmax LogSoftmax Sigmoid")
SQUASH = PROBABILITY | {"Tanh"}
DECISION = _ops("ArgMax ArgMin TopK TopKV2 Multinomial CTCGreedyDecoder CTCBeamSearchDecoder")
CLASS_READER = _ops("""
    ArgMax TopK TopKV2 InTopK InTopKV2 Softmax LogSoftmax Multinomial
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
""")
"""They take a score for each class."""
HEAD = SQUASH | DECISION | _ops("Relu Relu6 LeakyRelu Elu Selu Softplus DepthToSpace")
"""What networks end with."""
GLUE = _ops("BiasAdd BiasAddV1 Concat ConcatV2 Fill NoOp Pack Reshape Shape StridedSlice") | PASS_THROUGH | MERGE | READ
"""Nearly every layer has these, so they tell no layer from another."""
ONE_RESULT = Pattern(r"^((Ref)?Merge$|FusedBatchNorm|MaxPoolWithArgmax|TensorArray)")
"""Their outputs after the first are by-products."""

# What layers are made of.
CONVOLUTION = Pattern(r"Conv(\dD)?(Backprop(Input)(V2)?)?$|^DepthwiseConv2dNative$|^(Quantized|_Fused).*Conv2D")
OUTPUT_CHANNEL_AXES = {
    "MatMul": (1,),
    "Conv2D": (3,),
    "Conv3D": (4,),
    "DepthwiseConv2dNative": (2, 3),
    **dict.fromkeys(_ops("Conv2DBackpropInput Conv2DBackpropInputV2"), (2,)),
    **dict.fromkeys(_ops("Conv3DBackpropInput Conv3DBackpropInputV2"), (3,)),
}
"""The axes of the weights, which are the second input, that make the result's channels."""
PRODUCT = Pattern(r"MatMul|^Einsum$")
LOOKUP = (
    GATHER
    | _ops("ResourceGather ResourceGatherNd EMBEDDING_LOOKUP")
    | {f"SparseSegment{each}{count}" for each in ("Sum", "Mean", "SqrtN") for count in ("", "WithNumSegments")}
)
FUSED_RECURRENCE = Pattern(r"RNN(V\d)?$|LSTM|GRU")
NORMALIZATION = Pattern(r"BatchNorm|InstanceNorm|^LRN$")
POOL = Pattern(r"(Max|Avg)Pool")
ROOT = _ops("Sqrt Rsqrt")
SCALE = _ops("Mul Div RealDiv")
AXIS_REDUCTION = _ops("Mean Sum Max")
ACTIVATION = SQUASH | _ops("""
    Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Erf Erfc QuantizedRelu QuantizedRelu6 QuantizedReluX
""")
CLIP = _ops("Maximum Minimum ClipByValue")
CONCAT = _ops("Concat ConcatV2 Pack")
SPLIT = _ops("Split SplitV Unpack")
SLICE = _ops("Slice StridedSlice")
REVERSE = _ops("Reverse ReverseV2 ReverseSequence")
PAD = _ops("Pad PadV2 MirrorPad")
RESIZE = Pattern(r"^(Quantized)?Resize|^(CropAndResize|ScaleAndTranslate)$")
LAYOUT = RESHAPE | _ops("Transpose SpaceToBatchND BatchToSpaceND DepthToSpace SpaceToDepth QuantizedReshape")
"""They move values, and keep all of them."""
SIZE_READ = SHAPE_READ | _ops("TensorArraySize TensorArraySizeV2 TensorArraySizeV3 TensorListLength")
UNCHANGED = (
    PASS_THROUGH
    | MERGE
    | EXIT
    | NEXT_ITERATION
    | RESULT
    | _ops("""
    IdentityN StopGradient Snapshot EnsureShape Cast CheckNumerics CheckNumericsV2 Print PrintV2 PlaceholderWithDefault
    QuantizeV2 Dequantize Requantize RequantizationRange FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars
""")
)
"""They give the numbers that they are given, at most rounded."""

# Training.
REDUCTION = _ops("Mean Sum L2Loss")
EQUALITY = _ops("Equal NotEqual")
COMPARISON = EQUALITY | _ops("Sub SquaredDifference")
"""How a prediction meets its label, where no op is made for that."""
METRIC = _ops("InTopK InTopKV2 EditDistance")
SCORE = METRIC | _ops("""
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits CTCLoss CTCLossV2 ComputeAccidentalHits
""")
PENALTY = _ops("L2Loss Square Abs")
"""What a regularizer does to a weight."""
ERROR = PENALTY | _ops("SquaredDifference Log Log1p")
LOOP_RECORD = _ops("Transpose TensorArrayGatherV2 TensorArrayGatherV3 TensorListStack")
"""They lay out what a loop's iterations gave."""
# Conv*BackpropInput is left out because it is also the forward op of a transposed convolution.
GRADIENT = Pattern(
    r"Grad(V\d|WithShape)?$|BackpropFilter|^(BroadcastGradientArgs|SymbolicGradient|ConcatOffset)$|^Stack(Push|Pop)"
)
OPTIMIZER_STEP = Pattern(r"^(Resource)?(Sparse)?Apply[A-Z]")
SPARSE_DESCENT = _ops("ScatterSub ResourceScatterAdd ResourceScatterSub")
UPDATE_ARITHMETIC = ADD | SWITCH | _ops("Sub Mul Cast RealDiv Sqrt Pow")
"""What a moving average or an optimizer is made of, where no op is made for that."""
SUMMARY = Pattern(r"Summary(V\d|FileWriter|DbWriter|Writer)?$")
SCALAR_SUMMARY = _ops("ScalarSummary WriteScalarSummary")

# Shapes and memory.
BOUNDED_BY_INPUTS = _ops("BroadcastArgs BroadcastGradientArgs ListDiff Unique UniqueV2 Where")
"""The size of their result depends on values, but is small if their inputs are."""
SHARES_MEMORY = VARIABLE | CONSTANT | READ | RESHAPE | _ops("IdentityN StopGradient")
"""A run allocates nothing for their outputs."""
# The output that stands for a new, empty container.
CONTAINER_MAKER = {"EmptyTensorList": 0, "TensorListReserve": 0, "TensorArrayV3": 1}
# The input that stands for the container (None for a new one), the input that is written, and its leading list axes.
CONTAINER_WRITER = {
    "TensorListFromTensor": (None, 0, 1),
    "TensorListSetItem": (0, 2, 0),
    "TensorListPushBack": (0, 1, 0),
    "TensorArrayWriteV3": (3, 2, 0),
    "TensorArrayScatterV3": (3, 2, 1),
}
# The input that stands for the container, and the leading list axes of what is read.
CONTAINER_READER = {
    "TensorListGetItem": (0, 0),
    "TensorListGather": (0, 1),
    "TensorListStack": (0, 1),
    "TensorArrayReadV3": (2, 0),
    "TensorArrayGatherV3": (2, 1),
}
CONTAINER = frozenset({*CONTAINER_MAKER, *CONTAINER_WRITER, *CONTAINER_READER})

# TFLite.
TFLITE_TENSOR = STORED_CONSTANT | _ops("STATE")
"""They stand for a tensor that no operator writes."""
TFLITE_UNPACK = frozenset({"DEQUANTIZE", "DENSIFY"})
XNNPACK_CUSTOM = _ops("Convolution2DTransposeBias MaxPoolingWithArgmax2D MaxUnpooling2D")
"""MediaPipe's ops, which only LiteRT's XNNPACK kernels have."""
LITERT_CUSTOM = XNNPACK_CUSTOM | _ops("""
    TFLite_Detection_PostProcess CustomAudioSpectrogram CustomMfcc NumericVerify aeq.hadamard_rotation
""")
"""The custom ops that LiteRT has kernels for."""

# These only compute on their inputs, and have no built-in kernel. They are named one by one because no flag of an OpDef
# tells them from the ops that open files, use the network, call Python or end the process.
HARMLESS_IN_TENSORFLOW = _ops("""
    ApproxTopK BandedTriangularSolve CSRSparseMatrixComponents CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor
    CTCLossV2 Conv DecodeAndCropJpeg DecodeCompressed DecodeGif DecodeJSONExample DecodeWebP DenseCountSparseOutput
    DenseToCSRSparseMatrix DeserializeManySparse DeserializeSparse DrawBoundingBoxes DrawBoundingBoxesV2
    EmptyTensorMap EncodeJpeg EncodeJpegVariableQuality EncodePng ExtractGlimpse ExtractGlimpseV2 FFTND Fingerprint
    FractionalAvgPool FractionalAvgPoolGrad FractionalMaxPool FractionalMaxPoolGrad GenerateBoundingBoxProposals
    IFFTND IRFFTND IsotonicRegression KMC2ChainInitialization KmeansPlusPlusInitialization MaxPoolGradGradWithArgmax
    NearestNeighbors QuantizeAndDequantizeV4Grad QuantizedInstanceNorm QuantizedReluX RFFTND RaggedCountSparseOutput
    RaggedCross RaggedTensorToVariantGradient RandomCrop RandomIndexShuffle SampleDistortedBoundingBox
    SampleDistortedBoundingBoxV2 SerializeManySparse SerializeSparse SobolSample SparseCountSparseOutput
    SparseCrossHashed SparseMatrixAdd SparseMatrixMatMul SparseMatrixMul SparseMatrixNNZ SparseMatrixOrderingAMD
    SparseMatrixSoftmax SparseMatrixSoftmaxGrad SparseMatrixSparseCholesky SparseMatrixSparseMatMul
    SparseMatrixTranspose SparseMatrixZeros SparseReduceMax SparseReduceMaxSparse SparseSparseMaximum
    SparseSparseMinimum SparseTensorToCSRSparseMatrix StatelessParameterizedTruncatedNormal StatelessRandomBinomial
    StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson StatelessSampleDistortedBoundingBox
    TensorListPushBackBatch TensorMapErase TensorMapHasKey TensorMapInsert TensorMapLookup TensorMapSize
    TensorMapStackKeys Timestamp UnicodeScript UniformDequantize UniformQuantize UniformQuantizedAdd
    UniformQuantizedClipByValue UniformQuantizedConvolution UniformQuantizedConvolutionHybrid UniformQuantizedDot
    UniformQuantizedDotHybrid UniformRequantize
""")
