from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onnxquant._program import Error, FilePath, Report, flags_of, run
from onnxquant._samples import Data, store

if TYPE_CHECKING:
    import onnx


def quantize(
    model: FilePath | onnx.ModelProto,
    data: Data | None = None,
    *,
    output: FilePath | None = None,
    eval_data: Data | None = None,
    report: FilePath | None = None,
    **options: Any,
) -> tuple[onnx.ModelProto, Report]:
    """Return the quantized model and the report. `model` is left unchanged.

    `data` is a path, an iterable of feeds, or a CalibrationDataReader. Each option is a flag of the command, with
    underscores: `per_channel=True`, `exclude_nodes=["head/*"]`. With `output`, the model is written there too, and
    weights in a sidecar are not loaded. Raises `Error`, and gives the run's warnings as `QuantizationWarning`.
    """
    import onnx

    is_path = isinstance(model, (str, os.PathLike))
    if not is_path and not hasattr(model, "SerializeToString"):
        raise TypeError(f"model must be a path or an onnx.ModelProto, and is {type(model).__name__}.")
    if output == "-":
        output = None
    with tempfile.TemporaryDirectory(prefix="onnxquant-") as folder:
        if data is not None:
            # A config may ask for any number of samples.
            takes_all = options.get("config") is not None and isinstance(data, Sequence)
            options["data"] = store(data, Path(folder, "data"), options.get("samples"), takes_all=takes_all)
        if eval_data is not None:
            options["eval_data"] = store(eval_data, Path(folder, "eval_data"), None, takes_all=True)
        finished = run(
            flags_of({**options, "model": model if is_path else "-", "output": "-" if output is None else output}),
            model=b"" if isinstance(model, (str, os.PathLike)) else model.SerializeToString(),
            report=report,
        )
    finished.messages = finished.messages.replace(f"{folder}/", "")
    finished.warn()
    if finished.status != 0:
        raise finished.error()
    if finished.report is None:
        raise Error("No model was made: one of the options only prints something.", 2)
    if output is None:
        return onnx.load_from_string(finished.output), finished.report
    if Path(output).is_dir():
        output = min(Path(output).rglob("*.onnx"))
    return onnx.load(output, format="protobuf", load_external_data=False), finished.report
