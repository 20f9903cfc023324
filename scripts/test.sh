#!/bin/sh
# Installs all that the tests need, and runs them. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

# The tests start Python some hundred times, and each would compile all that it imports.
unset PYTHONDONTWRITEBYTECODE
sh scripts/install.sh
export PATH="$PWD/.venv/bin:$PATH"

(cd js && npm test --silent) &
vitest=$!
status=0
pytest --numprocesses 2 --quiet "$@" || status=$?
wait $vitest || status=$?
exit $status
