"""Accuracy and speed on unseen inputs for a zoo of small models, beside ONNX Runtime's quantizer.

Each folder of ZOO has model.onnx, and calib.npz, whose first axis counts the samples.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import PROGRAM, TIMES, cost_of, print_table
from peers import Feed, with_onnxruntime
from runner import Runner

OURS = {
    "defaults": [],
    "`--target cpu`": ["--target", "cpu"],
    "`tune`": ["tune", "--min-sqnr", "22", "--time-limit", "20"],
    "`-p int8`": ["-p", "int8"],
}


def accuracy_and_speed(reference: Runner, runner: Runner, feeds: list[Feed]) -> tuple[float, float]:
    """The worst output's SQNR, and the speed-up over float on one thread."""
    expected, actual = (
        [
            np.concatenate([np.ravel(one) for one in output]).astype(float)
            for output in zip(*map(side.outputs, feeds), strict=True)
        ]
        for side in (reference, runner)
    )
    noise = max(np.sum((a - b) ** 2) / np.sum(a**2) for a, b in zip(expected, actual, strict=True))
    speed = np.median([reference.seconds(feeds[0]) / runner.seconds(feeds[0]) for _ in range(40)])
    return float(-10 * np.log10(noise) if noise else np.inf), float(speed)


def cell(sqnr: float, speed: float) -> str:
    return "not quantized" if sqnr == np.inf else f"{sqnr:.0f} dB, {speed:.2f}{TIMES}"


def score(reference: Runner, model: Path, feeds: list[Feed]) -> str:
    return cell(*accuracy_and_speed(reference, Runner(model), feeds))


def split_samples(folder: Path, data: Path) -> tuple[list[Feed], list[Feed]]:
    """Returns the feeds that may be seen, which it also writes to `data`, and every third one, which may not."""
    arrays = dict(np.load(folder / "calib.npz"))
    feeds = [{name: array[at, ...] for name, array in arrays.items()} for at in range(len(next(iter(arrays.values()))))]
    unseen = feeds[2::3]
    del feeds[2::3]
    np.savez(data, **{name: np.stack([feed[name] for feed in feeds]) for name in arrays})
    return feeds, unseen


def row_of(folder: Path, scratch: Path, program: Path) -> list[str]:
    data, output = scratch / f"{folder.name}.npz", scratch / "out.onnx"
    feeds, unseen = split_samples(folder, data)
    reference = Runner(folder / "model.onnx")
    row = [folder.name]
    for flags in OURS.values():
        cost = cost_of([program, *flags, "-m", folder / "model.onnx", "-o", output, "--data", data])
        row.append(f"{score(reference, output, unseen)}, in {cost.seconds:.1f} s")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            with_onnxruntime(lambda: iter(feeds), False, folder / "model.onnx", output)
        return [*row, score(reference, output, unseen)]
    except Exception as error:
        print(f"{folder.name}: {error!r:.200}", file=sys.stderr)
        return [*row, "fails"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()

    def gives_tensors(folder: Path) -> bool:
        return all(output.type.startswith("tensor") for output in Runner(folder / "model.onnx").session.get_outputs())

    folders = filter(gives_tensors, sorted(path.parent for path in args.zoo.resolve().glob("*/calib.npz")))
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row_of(folder, Path(scratch), args.program) for folder in folders)
        print_table(["model", *OURS, "ONNX Runtime's quantizer"], rows)


if __name__ == "__main__":
    main()
