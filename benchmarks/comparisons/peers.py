"""The other quantizers, used as their own manuals advise."""

from __future__ import annotations

import contextlib
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

Feed = dict[str, Any]
Samples = Callable[[], Iterator[Feed]]
VENDOR_PACKAGES = {
    "quark": ["amd-quark", "onnxruntime", "torch"],
    "aimet": ["aimet-onnx", "onnxruntime"],
    "modelopt": ["nvidia-modelopt[onnx]"],
}


def modernized(path: Path) -> onnx.ModelProto:
    """In opset 13 or later, which per-channel scales need, and in float32 inside, which integer kernels need."""
    model = onnx.load(path)
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    if model.opset_import[0].version < 13:
        model = onnx.version_converter.convert_version(model, 13)
        model.ir_version = 7
        graph = model.graph
    graph.ClearField("input")
    graph.input.extend(inputs)
    graph.ClearField("value_info")
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("f"), tensor.name))
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def widened(feed: Feed) -> Feed:
    return {name: value.astype(np.float32) if value.dtype == np.float16 else value for name, value in feed.items()}


def with_onnxruntime(samples: Samples, is_transformer: bool, source: Path, output: Path) -> None:
    """Its fastest setting: uint8 activations, and 7-bit int8 weights per channel."""
    from onnxruntime import quantization

    feeds = map(widened, samples())

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        modern, prepared = Path(scratch) / "modern.onnx", Path(scratch) / "prepared.onnx"
        onnx.save(modernized(source), modern)
        # Symbolic inference gives up on some exports, and leaves files in the working folder.
        with contextlib.chdir(scratch):
            try:
                quantization.quant_pre_process(modern, prepared)
            except Exception as error:
                print(f"ONNX Runtime's symbolic shapes failed, and are skipped: {error!r:.100}")
                quantization.quant_pre_process(modern, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            output,
            Reader(),
            per_channel=True,
            reduce_range=True,
            weight_type=quantization.QuantType.QInt8,
            activation_type=quantization.QuantType.QUInt8,
            # With every operator, it also rounds a transformer's masks, and nothing of the result is left.
            op_types_to_quantize=["Conv", "Gather", "Gemm", "MatMul"] if is_transformer else None,
        )


def with_nncf(samples: Samples, is_transformer: bool, source: Path, output: Path) -> None:
    """Its defaults, which include bias correction, and SmoothQuant for transformers."""
    import nncf

    feeds = [widened(feed) for feed in samples()]
    kind = nncf.ModelType.TRANSFORMER if is_transformer else None
    onnx.save(nncf.quantize(modernized(source), nncf.Dataset(feeds), subset_size=len(feeds), model_type=kind), output)


def with_vendor_tool(name: str, samples: Samples, is_transformer: bool, source: Path, output: Path) -> None:
    """These pin different releases of onnx, so uv gives each an environment of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(modernized(source), Path(scratch, "model.onnx"))
        for at, feed in enumerate(samples()):
            np.savez(Path(scratch, f"{at:04}.npz"), **widened(feed))
        packages = [f"--with={package}" for package in VENDOR_PACKAGES[name]]
        script = [str(Path(__file__).with_name("vendor_tools.py")), name, str(output.resolve())]
        command = [sys.executable, "-m", "uv", "run", "--isolated", "--no-project", *packages, *script]
        subprocess.run([*command, *["--transformer"] * is_transformer], check=True, cwd=scratch, stdout=sys.stderr)


PEERS: dict[str, Callable[[Samples, bool, Path, Path], None]] = {
    "onnxruntime": with_onnxruntime,
    "nncf": with_nncf,
    **{name: functools.partial(with_vendor_tool, name) for name in VENDOR_PACKAGES},
}
