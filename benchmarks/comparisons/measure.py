"""What the benchmarks share: running a command for its cost, and printing a table."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/release/bin/quantize"
TIMES = "\N{MULTIPLICATION SIGN}"
# A child starts with its parent's peak memory, so a small process does the measuring.
METER = """import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.0f} s, {self.mib:.0f} MiB"


def cost_of(command: list[Any]) -> Cost:
    words = list(map(str, command))
    finished = subprocess.run([sys.executable, "-S", "-c", METER, *words], capture_output=True, text=True)
    if finished.returncode != 0:
        sys.exit(f"{shlex.join(words)} ended with {finished.returncode}:\n{finished.stderr}")
    return Cost(*map(float, finished.stdout.split()))


def report_of(command: list[Any]) -> tuple[dict[str, Any], Cost]:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        cost = cost_of([*command, "--report", report.name])
        return json.loads(Path(report.name).read_text()), cost


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
