#!/bin/sh
# Installs all that the tests need: into .venv, into js/node_modules, and the browsers where they are missing.
set -eu
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }
install() { .venv/bin/uv pip install --quiet --python .venv "$@"; }
from_debian() {
  has apt-get || return 1
  if [ "$(id -u)" = 0 ]; then sudo=""; else sudo=sudo; fi
  $sudo apt-get update -qq && $sudo apt-get install -y -qq "$@" >/dev/null
}

# uv takes seconds where pip takes minutes.
{
  [ -d .venv ] || python3 -m venv .venv
  [ -x .venv/bin/uv ] || .venv/bin/python -m pip install --quiet uv
  install --editable ".[test]"
  # Keras 2 asks for the whole of TensorFlow, of which tensorflow-cpu is enough.
  install --no-deps "tf-keras==2.22.*"
  install --target .venv/colab --no-deps --requirements tests/sharing/colab-requirements.txt
  # For the version of Pyodide in js/package.json. The other dependencies are left out, to test that they can be.
  install --target .venv/pyodide --python-version 3.14 --python-platform wasm32-pyemscripten_2026_0 \
    --only-binary :all: anywidget micropip numpy protobuf
  # Apart from the rest, because JupyterLab logs an error about JupyterLite's kernel, which the browser tests would hear.
  install --target .venv/site --no-deps "jupyterlite-core==0.8.*" "jupyterlite-pyodide-kernel==0.8.*" doit pkginfo
} &
python_packages=$!

has npm || from_debian npm || { echo "Install Node.js 20 or later, which the front end's tests need." >&2; exit 1; }
(cd js && npm ci --silent --no-audit --no-fund)
has_chromium() { has chromium || has chromium-browser; }
has_chromium || from_debian chromium || true
has firefox-esr || has firefox || from_debian firefox-esr || echo "Without Firefox, its test is skipped." >&2

wait $python_packages
has_chromium || .venv/bin/playwright install chromium
