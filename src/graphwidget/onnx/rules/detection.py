"""Choosing boxes, and cutting them out."""

from graphwidget.onnx.rules.registry import rule
from graphwidget.onnx.writer import Value, Writer


@rule("NonMaxSuppressionV2 NonMaxSuppressionV3")
def suppress(w: Writer, boxes: Value, scores: Value, limit: Value, overlap: Value, least: Value | None = None) -> Value:
    batched = w.Unsqueeze(boxes, [0]), w.Unsqueeze(scores, [0, 1])
    thresholds = (each and w.Reshape(each, [1]) for each in (overlap, least))
    return w.cast(w.Gather(w.NonMaxSuppression(*batched, w.vector(limit), *thresholds), 2, axis=1), "int32")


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
