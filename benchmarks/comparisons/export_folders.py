"""Size, word errors, speed and cost of `quantize --target cpu` on the exports of speech and translation models.

SPEECH has the folders calibration/ and evaluation/ of recordings, and transcripts.csv. Each line of SENTENCES is a
prompt for the models that take text. docs/export-folders.md has the results.
"""

from __future__ import annotations

import argparse
import shlex
import tempfile
from pathlib import Path
from typing import Any

from measure import PROGRAM, TIMES, print_table, report_of


def row_of(folder: Path, flags: str, args: argparse.Namespace) -> list[str]:
    data: list[Any] = ["--data", args.sentences]
    if (folder / "preprocessor_config.json").exists():
        data = ["--data", args.speech / "calibration", "--eval-data", args.speech / "evaluation"]
        data += ["--labels", args.speech / "transcripts.csv"]
    with tempfile.TemporaryDirectory() as output:
        command = [args.program, "-m", folder, "-o", args.keep / folder.name if args.keep else output]
        report, cost = report_of([*command, *data, "--target", "cpu", *shlex.split(flags)])
    size, time, metric = report["size_bytes"], report["latency_ms"], report["task_metric"]
    return [
        f"{folder.name} `{flags}`" if flags else folder.name,
        f"{size['after'] / size['before']:.3f}",
        f"{metric['name']} {metric['before']:.1f}% to {metric['after']:.1f}%",
        f"{time['before'] / time['after']:.2f}{TIMES}",
        str(cost),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="float exports")
    parser.add_argument("--flags", default="", help="further flags for each run")
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    rows = (row_of(folder, args.flags, args) for folder in args.folders)
    print_table(["model", "size", "task metric", "speed", "cost"], rows)


if __name__ == "__main__":
    main()
