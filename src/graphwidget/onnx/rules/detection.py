"""Choosing boxes, and cutting them out."""

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import UnwritableError, Value, Writer


@rule("NonMaxSuppressionV2 NonMaxSuppressionV3")
def suppress(w: Writer, boxes: Value, scores: Value, limit: Value, overlap: Value, least: Value | None = None) -> Value:
    batched = w.Unsqueeze(boxes, [0]), w.Unsqueeze(scores, [0, 1])
    thresholds = (each and w.Reshape(each, [1]) for each in (overlap, least))
    return w.cast(w.Gather(w.NonMaxSuppression(*batched, w.vector(limit), *thresholds), 2, axis=1), "int32")


@rule("NonMaxSuppression")
def old_suppress(w: Writer, boxes: Value, scores: Value, limit: Value, *, iou_threshold: float) -> Value:
    return suppress(w, boxes, scores, limit, w.constant(iou_threshold, "float32"))


def _padded(w: Writer, x: Value, length: Value) -> Value:
    return w.Pad(x, w.Concat([0], w.Sub(w.vector(length), w.Shape(x, end=1)), axis=0), None, [0])


@rule("NonMaxSuppressionV4 NonMaxSuppressionV5")
def suppress_and_count(w: Writer, *inputs: Value, pad_to_max_output_size: bool) -> list[Value]:
    if any(sigma.fixed("a sigma") for sigma in inputs[5:]):
        raise UnwritableError("with soft suppression")
    kept = suppress(w, *inputs[:5])
    results = [kept, *(w.Gather(inputs[1], kept) for _ in inputs[5:])]
    padded = (_padded(w, each, inputs[2]) if pad_to_max_output_size else each for each in results)
    return [*padded, w.cast(w.Size(kept), "int32")]


@rule("CombinedNonMaxSuppression")
def suppress_per_class(w: Writer, *inputs: Value, pad_per_class: bool, clip_boxes: bool) -> list[Value]:
    """Each class of an image goes in as an image of its own, since it may have its own boxes."""
    boxes, scores, per_class, total, *thresholds = inputs
    batch, classes = w.Shape(scores, end=1), w.Shape(scores, start=2)
    room = w.Min(w.vector(total), w.Mul(w.vector(per_class), classes)) if pad_per_class else w.vector(total)

    def of_image(at: Value, _: list[Value]) -> list[Value]:
        marks = w.transpose(w.Gather(scores, at), [1, 0])
        corners = w.Expand(w.transpose(w.Gather(boxes, at), [1, 0, 2]), w.Concat(classes, [1, 1], axis=0))
        limits = w.vector(per_class), *(w.Reshape(each, [1]) for each in thresholds)
        picks = w.Gather(w.NonMaxSuppression(corners, w.Unsqueeze(marks, [1]), *limits), [0, 2], axis=1)
        count = w.Min(w.Shape(picks, end=1), room)
        best, order = w.several("TopK", 2, w.GatherND(marks, picks), count)
        chosen = w.Gather(picks, order)
        places, labels = w.GatherND(corners, chosen), w.cast(w.Gather(chosen, 0, axis=1), "float32")
        results = w.Clip(places, 0, 1) if clip_boxes else places, best, labels
        return [*(w.Reshape(_padded(w, each, room), [-1]) for each in results), w.cast(count, "int32")]

    stacks = w.loop(w.Squeeze(batch), None, [], of_image)
    tails: list[list[object]] = [[room, [4]], [room], [room], []]
    return [
        w.Reshape(each, w.Concat(batch, *tail, axis=0), allowzero=1) for each, tail in zip(stacks, tails, strict=True)
    ]


@rule("CropAndResize")
def crop_and_resize(
    w: Writer, images: Value, boxes: Value, owners: Value, size: Value, *, method: str, extrapolation_value: float
) -> Value:
    """Rows have the shape (boxes, height, 1) and columns (boxes, 1, width), so that they broadcast to the crops."""
    height, width = (w.Gather(w.Shape(images), axis) for axis in (1, 2))
    pixels = w.Flatten(w.cast(images, "float32"), axis=3)
    rows, rows_inside = _places(w, boxes, size, height, 0)
    columns, columns_inside = _places(w, boxes, size, width, 1)
    first_rows = w.Unsqueeze(w.Mul(w.int64(owners), height), [1, 2])

    def read(row: Value, column: Value) -> Value:
        return w.Gather(pixels, w.Add(w.Mul(w.Add(first_rows, w.int64(row)), width), w.int64(column)))

    def blend(low: Value, high: Value, places: Value) -> Value:
        return w.Add(low, w.Mul(w.Sub(high, low), w.Unsqueeze(w.Sub(places, w.Floor(places)), [3])))

    if method == "nearest":
        crops = read(w.Add(rows, 0.5), w.Add(columns, 0.5))
    else:
        ends = (w.Floor(rows), w.Ceil(rows))
        top, bottom = (blend(read(row, w.Floor(columns)), read(row, w.Ceil(columns)), columns) for row in ends)
        crops = blend(top, bottom, rows)
    return w.Where(w.Unsqueeze(w.And(rows_inside, columns_inside), [3]), crops, extrapolation_value)


def _places(w: Writer, boxes: Value, size: Value, length: Value, axis: int) -> tuple[Value, Value]:
    """Where to sample along one side, kept within the image, and whether each place was inside it."""
    start, end = (w.Gather(boxes, [at], axis=1) for at in (axis, axis + 2))
    count, last = w.cast(w.Gather(size, axis), "float32"), w.cast(w.Sub(length, 1), "float32")
    step = w.Div(w.Mul(w.Sub(end, start), last), w.Max(w.Sub(count, 1), 1))
    spread = w.Add(w.Mul(start, last), w.Mul(w.Range(0, count, 1), step))
    places = w.Unsqueeze(w.Where(w.Greater(count, 1), spread, w.Mul(w.Mul(w.Add(start, end), 0.5), last)), [2 - axis])
    within = w.Min(w.Max(places, 0), last)
    return within, w.Equal(within, places)
