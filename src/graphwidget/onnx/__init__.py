"""Translates a graph for inference into ONNX, for a file or for the onnxruntime engine."""

EXTRA = '"graphwidget[onnx]"'
