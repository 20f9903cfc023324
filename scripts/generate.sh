#!/bin/sh
# Writes every generated file anew. Run it in the test environment, and commit what changes.
set -eu
cd "$(dirname "$0")/.."

python scripts/generate_schema.py
python scripts/export_catalogue.py
python scripts/export_tflite_schema.py
python scripts/generate_op_table.py
python scripts/generate_keras_table.py
python scripts/generate_onnx_table.py
python scripts/generate_protocol.py
(cd js && npm run --silent build)
