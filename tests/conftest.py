import gc
import os
import sys
import traceback

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# The workers already fill the cores, and a pool's idle threads spin.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(variable, "1")


class SkipOnImport:
    """Skips the module, fixture or test that imports one of the packages, so that none needs a mark."""

    def __init__(self, *packages):
        self.packages = packages

    def find_spec(self, name, *_):
        if name in self.packages:
            # pytest would keep the half-run modules, and whatever imports one later would fail instead of skipping.
            for frame, _ in traceback.walk_stack(None):
                if frame.f_code.co_name == "<module>" and frame.f_globals["__name__"].startswith("tests."):
                    sys.modules.pop(frame.f_globals["__name__"], None)
            pytest.skip(f"--quick leaves out what needs {name}", allow_module_level=True)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that need a browser or TensorFlow")


def pytest_configure(config):
    if config.getoption("quick"):
        sys.meta_path.insert(0, SkipOnImport("tensorflow", "keras"))


def pytest_ignore_collect(collection_path, config):
    return True if config.getoption("quick") and collection_path.name == "browser" else None


def pytest_collection_finish():
    gc.freeze()  # or else every full collection walks all of TensorFlow's objects
