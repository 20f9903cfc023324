#!/bin/sh
# Installs all that the tests need: into .venv, into js/node_modules, and the browsers where they are missing.
set -eu
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }
from_debian() {
  has apt-get || return 1
  if [ "$(id -u)" = 0 ]; then sudo=""; else sudo=sudo; fi
  $sudo apt-get update -qq && $sudo apt-get install -y -qq "$@" >/dev/null
}

# uv takes seconds where pip takes minutes.
{
  [ -d .venv ] || python3 -m venv .venv
  [ -x .venv/bin/uv ] || .venv/bin/python -m pip install --quiet uv
  .venv/bin/uv pip install --quiet --python .venv --editable ".[test]"
} &
python_packages=$!

has npm || from_debian npm || { echo "Install Node.js 20 or later, which the front end's tests need." >&2; exit 1; }
(cd js && npm ci --silent --no-audit --no-fund)
has_chromium() { has chromium || has chromium-browser; }
has_chromium || from_debian chromium || true
has firefox-esr || has firefox || from_debian firefox-esr || echo "Without Firefox, its test is skipped." >&2

wait $python_packages
has_chromium || .venv/bin/playwright install chromium
