"""Times Keras and TFLite files beside Netron and Keras: python -m benchmarks.family FOLDER

It writes ResNet50 into FOLDER as a .h5 and a .tflite file of about 100 MB each, unless they are there.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bytecode import kept_bytecode
from benchmarks.picture import RUNS, report, time_first_widget, time_netron
from tests.browser.lab import chromium, jupyter_server

MAKE = """
import keras, pathlib, tensorflow as tf
model = keras.applications.ResNet50(weights=None)
model.save("resnet50.h5")
pathlib.Path("resnet50.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
"""
IMAGE = "import numpy as np; image = np.ones((1, 224, 224, 3), 'float32');"
FIRST_VALUES = (
    IMAGE + "import graphwidget; graphwidget.load('resnet50.h5').call(image)",
    IMAGE + "import keras; keras.models.load_model('resnet50.h5', compile=False)(image)",
)


def process_milliseconds(code: str, folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, capture_output=True)
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    if not (folder / "resnet50.tflite").exists():
        subprocess.run([sys.executable, "-c", MAKE], cwd=folder, check=True, capture_output=True)
    print("| Measure | graphwidget | Peer | Times as fast |\n|---|---|---|---|")
    with kept_bytecode():
        rounds = [[process_milliseconds(code, folder) for code in FIRST_VALUES] for _ in range(RUNS + 1)]
    ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))  # the first round compiles
    report("First value in a fresh process, beside Keras", ours, "ms", theirs)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        paths = [folder / "resnet50.h5", folder / "resnet50.tflite"]
        peers = [time_netron(browser, path, Path(scratch)) for path in paths]
        with jupyter_server(Path(scratch)) as address:
            for path, peer in zip(paths, peers, strict=True):
                ours = time_first_widget(browser, address, Path(scratch), f"%graph {path}")
                report(f"First picture of {path.name}, beside Netron", ours, "ms", peer)


if __name__ == "__main__":
    main()
