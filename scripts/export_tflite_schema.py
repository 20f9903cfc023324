"""Writes the layout of a TFLite file, as read off LiteRT's own schema module: slots, types, defaults and enums."""

import ast
import inspect
import json
import re
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated

TABLE = Path(__file__).parent.parent / "src/graphwidget/schema/tflite.json"

_CODES = {"Bool": "?", "Float32": "f", "Float64": "d"} | {
    f"{sign}{bits}": case(code)
    for bits, code in zip((8, 16, 32, 64), "bhiq", strict=True)
    for sign, case in (("Int", str.lower), ("Uint", str.upper))
}
# Generated Python forgets which enum a field has. The key is a field, or a table and its field.
_ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "combiner": "CombinerType",
    "mode": "MirrorPadMode",
    "algorithm": "RngAlgorithm",
    "reduce_function": "ReduceWindowFunction",
    "comparison_direction": "StablehloComparisonDirection",
    "compare_type": "StablehloComparisonType",
    "precision_config": "StablehloPrecisionConfig",
    "composite_attributes_format": "CustomOptionsFormat",
    "LSHProjectionOptions.type": "LSHProjectionType",
    **dict.fromkeys(["quantized_bias_type", "output_type", "out_type", "idx_out_type"], "TensorType"),
    **dict.fromkeys(["in_data_type", "out_data_type", "key_dtype", "value_dtype"], "TensorType"),
}


def field_facts(table: str, name: str, reader: str) -> list[Any]:
    """Its slot, type, default and enum. A type is a code of `struct`, "string", "table", or one of those in []."""
    slot = (int(re.findall(r"Offset\((\d+)\)", reader)[0]) - 4) // 2
    scalar = re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", reader)
    kind = _CODES[scalar[1]] if scalar else "string" if "_tab.String(" in reader else "table"
    is_list = "_tab.Vector(" in reader
    default = ast.literal_eval(reader.rpartition("return ")[2]) if scalar and not is_list else None
    enum = _ENUMS.get(f"{table}.{name}", _ENUMS.get(name)) if kind in ("b", "i", "I") else None
    return [slot, f"[{kind}]" if is_list else kind, default, enum]


def facts() -> dict[str, Any]:
    source = inspect.getsource(schema_py_generated)
    tables: dict[str, Any] = {}
    enums = {}
    for name, body in re.findall(r"(?ms)^class (\w+)\(object\):\n(.*?)(?=^\S)", source):
        if "_tab" in body:
            tables[name] = {}
            for method, reader in re.findall(r"(?s)    def (\w+)\(self(?:, j)?\):\n(.*?)(?:\n\n|\Z)", body):
                if f"def {name}Add{method}(" in source:
                    field = re.sub(r"(?<!^)(?=[A-Z])", "_", method).lower()
                    tables[name][field] = field_facts(name, field, reader)
        elif "def " not in body:
            values = {int(number): member for member, number in re.findall(r"(\w+) = (\d+)", body)}
            enums[name] = [values[number] for number in range(len(values))]
    return {"enums": enums, "tables": tables}


def text() -> str:
    """A line for each enum and table, so that a new release makes a readable diff."""
    parts = [
        f'"{part}": {{\n' + ",\n".join(f'"{name}": {json.dumps(each)}' for name, each in rows.items()) + "\n}"
        for part, rows in facts().items()
    ]
    return "{" + ",\n".join(parts) + "}\n"


if __name__ == "__main__":
    TABLE.write_text(text(), encoding="utf-8")
