"""Accuracy and speed in OpenVINO for a zoo of small models, beside NNCF, which is its makers' own quantizer.

Each folder of ZOO has model.onnx, and calib.npz, whose first axis counts the samples. Every third one is kept unseen.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measure import PROGRAM, TIMES, cost_of, print_table
from peers import Feed, with_nncf
from runner import Runner
from small_models import accuracy_and_speed, cell, split_samples

OURS = {"`--target openvino`": ["--target", "openvino"], "defaults": []}


class OpenVinoRunner(Runner):
    def __init__(self, model: Path, feed: Feed) -> None:
        import openvino

        core = openvino.Core()
        graph = core.read_model(model)
        graph.reshape({name: array.shape for name, array in feed.items()})
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        self.request = core.compile_model(graph, "CPU", settings).create_infer_request()

    def outputs(self, feed: Feed) -> list[Any]:
        return list(self.request.infer(feed).to_tuple())


def scores_of(folder: Path, scratch: Path, program: Path) -> list[tuple[float, float]]:
    """It is empty if OpenVINO does not run the float model."""
    source, data, output = folder / "model.onnx", scratch / "seen.npz", scratch / "out.onnx"
    seen, unseen = split_samples(folder, data)
    try:
        reference = OpenVinoRunner(source, unseen[0])
    except Exception as error:
        print(f"{folder.name}: {error!r:.200}", file=sys.stderr)
        return []
    scores = []
    for flags in OURS.values():
        cost_of([program, "-m", source, "-o", output, "--data", data, *flags])
        scores.append(accuracy_and_speed(reference, OpenVinoRunner(output, unseen[0]), unseen))
    with contextlib.redirect_stdout(sys.stderr):
        with_nncf(lambda: iter(seen), False, source, output)
    return [*scores, accuracy_and_speed(reference, OpenVinoRunner(output, unseen[0]), unseen)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    os.environ["CI"] = "true"  # That switches the telemetry of OpenVINO and NNCF off.
    with tempfile.TemporaryDirectory() as scratch:
        folders = sorted(path.parent for path in args.zoo.resolve().glob("*/calib.npz"))
        found = {folder.name: scores_of(folder, Path(scratch), args.program) for folder in folders}
    table = {name: scores for name, scores in found.items() if scores}
    means = [f"{statistics.geometric_mean(speeds):.2f}{TIMES}" for speeds in np.array([*table.values()])[:, :, 1].T]
    rows = [[name, *(cell(*score) for score in scores)] for name, scores in table.items()]
    print_table(["model", *OURS, "NNCF"], [*rows, ["geometric mean", *means]])


if __name__ == "__main__":
    main()
