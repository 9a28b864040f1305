"""Quantize a zoo of real models for each target and format, and hold each result to its target's rules.

A result must be valid, must load and run in this Python's ONNX Runtime, and may break only the rules that its source
breaks by itself. Prints the worst output's dB and the speed-up on this CPU.

Usage: zoo_formats.py PROGRAM ZOO [SETTING...]      Each folder of ZOO holds model.onnx and calib.npz.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

SETTINGS = [
    "-p int8",
    "--target portable",
    "--target cpu",
    "--target tensorrt",
    "--target qnn",
    "--target qnn -p w8a16",
    "--target tensorrt -p fp8",
    "-p fp8",
    "-p fp16",
    "-p int4",
    "-p w4a16",
    "-p dynamic",
]
# Warnings that are about the source, the samples or the result's quality, and not about the form that it was given.
INHERENT = (
    "Output ",
    "The result is slower",
    "No node was quantized",
    "Node ",
    "A branch never ran",
    "QNN needs static shapes",
    "QNN cannot run If",
    "Operators of other domains",
    "ONNX Runtime's optimizer breaks float8",
)
# Q/DQ may be missing only where the run itself says why: masks, divisors, mixed ranges and recurrent nodes.
EXPLAINED = "Operators without Q/DQ"


def runs(model, samples, as_written):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if as_written:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.InferenceSession(model, options).run(
        None, {name: array[0, ...] for name, array in np.load(samples).items()}
    )


def cell(program, folder, setting, scratch):
    """The figures, and what is wrong."""
    output, report, samples = scratch / "out.onnx", scratch / "report.json", folder / "calib.npz"
    files = ["-m", folder / "model.onnx", "--data", samples, "-o", output, "--report", report]
    # Rescue takes most of the time, so it is swept only where it has the most to choose from.
    flags = [*setting.split(), *(["--no-rescue"] if "-p" in setting.split() else [])]
    done = subprocess.run([program, "-v", *files, *flags], capture_output=True, text=True)
    if done.returncode:
        return "failed", [done.stderr.partition("error: ")[2]]
    result = json.loads(report.read_text())
    onnx.checker.check_model(output, full_check=True)
    runs(output, samples, as_written=any("ORT_DISABLE_ALL" in warning for warning in result["warnings"]))

    allowed = (*INHERENT, EXPLAINED) if "stays float" in done.stderr else INHERENT
    worst = min(o["sqnr_db"] for o in result["outputs"] if o["sqnr_db"] is not None)
    time = result["latency_ms"]
    speed = f"{time['before'] / time['after']:.1f}x" if time["after"] else "-"
    return f"{worst:.0f} {speed}", [warning for warning in result["warnings"] if not warning.startswith(allowed)]


def main():
    program, zoo, *settings = sys.argv[1:]
    settings = settings or SETTINGS
    print(" " * 19, *(f"{setting.replace('--target ', '').replace('-p ', ''):>12}" for setting in settings))
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sorted(path for path in Path(zoo).iterdir() if path.is_dir()):
            cells = {setting: cell(program, folder, setting, Path(scratch)) for setting in settings}
            print(f"{folder.name:19}", *(f"{figures:>12}" for figures, _ in cells.values()), flush=True)
            faults += [f"{folder.name} {setting}: {fault}" for setting, (_, found) in cells.items() for fault in found]
    print(*faults, f"{len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
