"""Make a float ONNX model small and fast. The work is done by the `quantize` program, in a process of its own."""

from onnxquant._program import Error, QuantizationWarning
from onnxquant._quantize import quantize

__all__ = ["Error", "QuantizationWarning", "quantize"]
