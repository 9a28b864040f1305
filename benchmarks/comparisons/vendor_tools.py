"""Quantizes model.onnx to int8 on the .npz samples beside it, with AMD Quark, AIMET or NVIDIA ModelOpt.

peers.py runs this in a scratch folder, and in an environment that has the tool.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx

SOURCE = "model.onnx"


class Reader:
    """The interface of ONNX Runtime's calibration readers."""

    def __init__(self) -> None:
        self.feeds = [dict(np.load(path)) for path in sorted(Path().glob("*.npz"))]
        self.rewind()

    def rewind(self) -> None:
        self.rest = iter(self.feeds)

    def get_first(self) -> dict[str, Any]:
        return self.feeds[0]

    def get_next(self) -> dict[str, Any] | None:
        return next(self.rest, None)


def with_quark(is_transformer: bool, output: str) -> None:
    from quark.onnx import ModelQuantizer, QConfig

    config = QConfig.get_default_config("INT8_TRANSFORMER_DEFAULT" if is_transformer else "INT8_CNN_DEFAULT")
    ModelQuantizer(config).quantize_model(SOURCE, output, Reader())


def with_aimet(is_transformer: bool, output: str) -> None:
    import aimet_onnx

    simulation = aimet_onnx.QuantizationSimModel(onnx.load(SOURCE), dummy_input=Reader().get_first())
    simulation.compute_encodings(Reader().feeds)
    onnx.save(simulation.to_onnx_qdq(prequantize_constants=True), output)


def with_modelopt(is_transformer: bool, output: str) -> None:
    from modelopt.onnx.quantization import quantize

    # By default, all that is not quantized would become float16, which only suits a GPU.
    settings = {"calibration_eps": ["cpu"], "high_precision_dtype": "fp32"}
    quantize(SOURCE, "int8", calibration_data_reader=Reader(), output_path=output, **settings)


TOOLS = {"quark": with_quark, "aimet": with_aimet, "modelopt": with_modelopt}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("output")
    parser.add_argument("--transformer", action="store_true")
    args = parser.parse_args()
    TOOLS[args.tool](args.transformer, args.output)


if __name__ == "__main__":
    main()
