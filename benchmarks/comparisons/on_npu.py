"""The SQNR of `--target qnn` results on the NPU's emulator, beside what the check on the CPU reports.

Each MODEL is a folder with model.onnx, and calib.npz, whose first axis counts the samples. RUNTIME is a Python
environment with onnxruntime and onnxruntime-qnn. docs/runtimes.md has the results.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measure import PROGRAM, print_table
from small_models import split_samples

PRECISIONS = ["int8", "w8a16", "int16"]


def least_sqnr(command: list[Any], report: Path) -> str:
    if subprocess.run([*command, "--report", report], stdout=subprocess.DEVNULL).returncode != 0:
        return "fails"
    found = json.loads(report.read_text())
    fallbacks = len(found["runtime"]["fallback_nodes"])
    least = min(output["sqnr_db"] for output in found["outputs"])
    return f"{least:.1f}" + (f", {fallbacks} nodes on the CPU" if fallbacks else "")


def row_of(folder: Path, args: argparse.Namespace, scratch: Path) -> list[str]:
    seen, unseen, plan, report = (scratch / name for name in ("seen.npz", "unseen.npz", "plan.json", "report.json"))
    feeds = split_samples(folder, seen)[1][:3]
    np.savez(unseen, **{name: np.stack([feed[name] for feed in feeds]) for name in feeds[0]})
    command = [args.program, "-m", folder / "model.onnx", "-o", scratch / "out.onnx", "--eval-data", unseen]
    command += [f"--input-shape={name}={'x'.join(map(str, array.shape))}" for name, array in feeds[0].items()]
    row = [folder.name]
    for precision in PRECISIONS:
        here = least_sqnr([*command, "--data", seen, "--target", "qnn", "-p", precision, "--save-plan", plan], report)
        there = least_sqnr([*command, "--plan", plan, "--runtime", args.runtime, "--verify-provider", "qnn"], report)
        row.append(here if here == "fails" else f"{there} ({here})")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row_of(folder, args, Path(scratch)) for folder in args.models)
        print_table(["model", *(f"`{precision}`" for precision in PRECISIONS)], rows)


if __name__ == "__main__":
    main()
