"""Names the files that people mistake for TensorFlow graphs."""

import io
import re
import zipfile
from pathlib import Path

from graphwidget.errors import GraphError

_UNPACK = "Unpack it, and open the folder or the graph file inside."

# Patterns for a file's first bytes, and what to say after its name.
_SIGNATURES = [
    (rb"version https://git-lfs", "is a Git LFS pointer, not the model. Run `git lfs pull` to download it."),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|!--|meta|script)",
        "is an HTML web page, not the model. Download the raw file, not the page that shows it.",
    ),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "is an XML document, not a TensorFlow graph. If it was downloaded, check the link."),
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "is UTF-32 text. Save it as UTF-8."),
    (rb"\xff\xfe|\xfe\xff|([\t-~]\0){8}|(\0[\t-~]){8}", "is UTF-16 text. Save it as UTF-8."),
    (rb"(?s).{257}ustar(\x0000|  \0)", f"is a tar archive. {_UNPACK}"),
    (rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a", f"is a compressed archive. {_UNPACK}"),
    (rb"\x1f\x8b", f"is gzipped more than once. {_UNPACK}"),
    (rb"\x93NUMPY", "is a NumPy array, not a TensorFlow graph. Read it with `numpy.load`."),
    (rb"\x80[\x02-\x05]", "is a Python pickle, such as a PyTorch model, not a TensorFlow graph. It was not run."),
    (
        rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"',
        "is a JSON list, such as a manifest of weights. Open the model's own JSON file.",
    ),
]

_RIEGELI_START = b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"  # the container of a chunked SavedModel

# A member that gives a zip file away, and what to say.
_ZIP_MEMBERS = {
    "data.pkl": "is a PyTorch model. Log it with `SummaryWriter.add_graph`, and open the event file.",
}


def refuse_other_formats(head: bytes, label: str, whole: Path | bytes) -> None:
    """Raises a GraphError if `head`, the start of `whole`, shows it to be something other than a graph."""
    if not head:
        raise GraphError(f"{label} is empty. Export, copy or download it again.")
    if label.endswith(".cpb") or head.startswith(_RIEGELI_START):
        raise GraphError(
            f"{label} is a chunked SavedModel, which TensorFlow writes for a graph over 2 GiB and which cannot be read "
            "here. Export it with `experimental_image_format=False`, or pass what `tf.saved_model.load` returns."
        )
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        raise GraphError(f"{label} {_describe_zip(whole)}")
    for pattern, description in _SIGNATURES:
        if re.match(pattern, head):
            raise GraphError(f"{label} {description}")


def _describe_zip(whole: Path | bytes) -> str:
    try:
        with zipfile.ZipFile(whole if isinstance(whole, Path) else io.BytesIO(whole)) as archive:
            members = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
        members = set()
    return next((text for member, text in _ZIP_MEMBERS.items() if member in members), f"is a zip archive. {_UNPACK}")


def onnx_refusal(label: str) -> GraphError:
    return GraphError(
        f"{label} is an ONNX model, not a TensorFlow graph. Open the model that it was converted from, "
        "or view it in Netron."
    )


def not_a_graph(label: str) -> GraphError:
    return GraphError(
        f"{label} is not a TensorFlow graph, or its start is damaged. "
        "Open a GraphDef (.pb, .pbtxt), a MetaGraph (.meta), a SavedModel, a checkpoint, an event file, "
        "or a Keras, TFLite or TF.js model."
    )
