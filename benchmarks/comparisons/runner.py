"""Runs and times a model as users do: with all of ONNX Runtime's fusions."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import onnxruntime
from peers import Feed, widened


class Runner:
    def __init__(self, model: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.takes_float16 = self.session.get_inputs()[0].type == "tensor(float16)"

    def outputs(self, feed: Feed) -> list[Any]:
        return list(self.session.run(None, feed if self.takes_float16 else widened(feed)))

    def first_output(self, feed: Feed) -> Any:
        return self.outputs(feed)[0]

    def seconds(self, feed: Feed) -> float:
        """Returns the time of a second run, since the first one fills the caches."""
        self.outputs(feed)
        start = time.perf_counter()
        self.outputs(feed)
        return time.perf_counter() - start
