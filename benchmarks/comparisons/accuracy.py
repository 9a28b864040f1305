"""Export real models, quantize each with `quantize` and with its peers on the same samples, and score them all.

Exports, the peers' models and their scores are kept in --work, and used again. docs/accuracy.md has the results.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import json
import os
import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, Array, Case, Scores
from measure import PROGRAM, ROOT
from peers import PEERS, Feed
from runner import Runner

TIMING_ROUNDS = 30


def scores_of(case: Case, model: Path, threads: int) -> Scores:
    kept = model.with_name(f"scores-{hashlib.sha256(model.read_bytes()).hexdigest()[:16]}.npz")
    if not kept.exists():
        np.savez(kept, **asdict(case.score(Runner(model, threads).first_output)))
    return Scores(**np.load(kept))


def speedups(models: list[Path], feed: Feed) -> Array:
    """Over the first, on one thread: the median of rounds in which each model is timed in its second run."""
    runners = [Runner(model) for model in models]
    times = np.array([[runner.seconds(feed) for runner in runners] for _ in range(TIMING_ROUNDS)])
    return np.median(times[:, :1] / times, axis=0)


def contributions(report: Path) -> str:
    """What each accuracy method added, as the run itself measured it."""
    trials = json.loads(report.read_text())["algorithms"] if report.exists() else []
    return ", ".join(
        f"{trial['name']} {trial['sqnr_db']['after'] - trial['sqnr_db']['before']:+.1f}"
        for trial in trials
        if trial["layers"]
    )


def quantize(case: Case, folder: Path, flags: str, program: Path) -> Path:
    samples = folder / "samples"
    if not samples.exists():
        samples.mkdir()
        for at, feed in enumerate(case.calibration()):
            np.savez(samples / f"{at:04}.npz", **feed)
    output = folder / f"ours{flags.replace(' ', '_')}.onnx"
    data = case.own_data or ("--data", str(samples))
    command: list[Any] = [program, "-q", "--no-verify", "-m", folder / "float.onnx", "-o", output, *data]
    subprocess.run([*command, "--report", output.with_suffix(".json"), *shlex.split(flags)], check=True)
    return output


def benchmark(name: str, args: argparse.Namespace) -> None:
    case = CASES[name](args.data)
    folder = args.work.resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    models = {"float": folder / "float.onnx"}
    if not models["float"].exists():
        case.export(models["float"])
    for flags in args.flags or ["--target cpu"]:
        models[f"`{flags}`"] = quantize(case, folder, flags, args.program)
    for peer in args.peers:
        models[peer] = folder / f"{peer}.onnx"
        if not models[peer].exists():
            with contextlib.redirect_stdout(sys.stderr):
                PEERS[peer](case.calibration, case.is_transformer, models["float"], models[peer])

    scores = [scores_of(case, model, args.threads) for model in models.values()]
    speeds = speedups(list(models.values()), next(case.calibration()))
    expected = scores[0].outputs.astype(np.float64)
    for (label, model), scored, speed in zip(models.items(), scores, speeds, strict=True):
        noise = np.sum((scored.outputs - expected) ** 2)
        sqnr = f"{10 * np.log10(np.sum(expected**2) / noise):.1f}" if noise else ""
        print(
            f"| {name} | {label} | {case.measure} {scored.measure:.4g} "
            f"| {100 * np.mean(scored.decisions == scores[0].decisions):.1f}% | {sqnr} "
            f"| {speed:.2f}x | {model.stat().st_size / 2**20:.1f} | {contributions(model.with_suffix('.json'))} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with imagenet/, sst2/, stsb/, wikitext2/ and zoo/")
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--flags", action="append", help="a run of ours, as in --flags='-p int4'; may be repeated")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["onnxruntime", "nncf"])
    parser.add_argument("--work", type=Path, default=ROOT / "build/accuracy")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for scoring")
    args = parser.parse_args()
    print("| model | made by | measure | agreement | dB | speed | MiB | methods' dB |\n" + "| --- " * 8 + "|")
    for name in args.models:
        benchmark(name, args)


if __name__ == "__main__":
    main()
