"""Prints every table of docs/performance.md. DATA has imagenet/, sst2/, stsb/ and zoo/, as for accuracy.py."""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, table
from measure import PROGRAM, ROOT, cost_of, print_table, report_of
from transformers import AutoTokenizer

HERE = Path(__file__).parent
SAMPLES = 100
TOKENS = 128
HUB_IDS = {"resnet50": "microsoft/resnet-50", "minilm": "Xenova/all-MiniLM-L6-v2"}


def prepare(name: str, data: Path, folder: Path) -> None:
    """Writes the float model and its samples."""
    folder.mkdir(parents=True, exist_ok=True)
    case = CASES[name](data)
    if not (folder / "float.onnx").exists():
        case.export(folder / "float.onnx")
    feeds = list(itertools.islice(case.calibration(), SAMPLES))
    if case.is_transformer:
        lines = [row[0] for row in table(data / "sst2/calibration.tsv")]
        passages = [" ".join(lines[at : at + 20]) for at in range(0, 4 * SAMPLES, 4)]
        tokens = AutoTokenizer.from_pretrained(HUB_IDS[name])(passages, max_length=TOKENS, truncation=True)
        arrays = {key: np.array(tokens[key], np.int64)[:, None] for key in feeds[0]}
    else:
        arrays = {key: np.stack([feed[key] for feed in feeds]) for key in feeds[0]}
    np.savez(folder / "samples.npz", **arrays)


def run_script(script: Path, *arguments: Any) -> None:
    subprocess.run([sys.executable, script, *map(str, arguments)], check=True)


def built_in_row(name: str, command: list[Any], real: Path, others: Path) -> list[str]:
    sources: list[list[Any]] = [["--data", real, "--samples", 32], [], ["--task", "random"]]
    plain = "--per-channel --weight-type int8 --reduce-range --no-rescue"
    command = [*command, "--model-id", HUB_IDS[name], "--eval-data", others, *plain.split()]
    return [HUB_IDS[name], *(f"{report_of([*command, *source])[0]['outputs'][0]['sqnr_db']:.1f}" for source in sources)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=ROOT / "build/accuracy")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    for name in HUB_IDS:
        prepare(name, args.data, args.work / name)
    for name, hub_id in HUB_IDS.items():
        print(f"## The cost of quantizing {hub_id}\n")
        files = [args.work / name / file for file in ("float.onnx", "samples.npz")]
        kind = ["--transformer"] if name == "minilm" else []
        run_script(HERE / "cost.py", *files, *kind, "--rounds", 3, "--program", args.program)

    print("## Growth\n")
    run_script(HERE.parent / "scaling.py", args.program)
    with tempfile.TemporaryDirectory() as scratch:
        resnet, minilm = (
            [args.program, "-m", args.work / name / "float.onnx", "-o", f"{scratch}/out.onnx"] for name in HUB_IDS
        )
        counts = [10, 100, 1000]
        made_up = ["--no-verify", "--method", "mse", "--input-shape", "1x3x224x224", "--samples"]
        peaks = [f"{cost_of([*resnet, *made_up, count]).mib:.0f}" for count in counts]
        print()
        print_table(["samples", *map(str, counts)], [["peak MiB for ResNet-50", *peaks]])

        print("## Small models\n")
        run_script(HERE / "small_models.py", args.data / "zoo", "--program", args.program)

        print("## Built-in samples\n")
        photos, sentences = args.data / "imagenet", args.data / "sst2"
        rows = [
            built_in_row("resnet50", resnet, photos / "evaluation", photos / "calibration"),
            built_in_row("minilm", minilm, sentences / "evaluation.tsv", sentences / "calibration.tsv"),
        ]
        print_table(["model", "32 real samples", "32 built-in ones", "10 random inputs"], rows)


if __name__ == "__main__":
    main()
