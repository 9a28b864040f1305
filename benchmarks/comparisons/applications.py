"""Record an application, quantize its models and try the results, and print a row of docs/applications.md.

Each time is the least of three runs that take turns, and that of `record` and `try` includes their own work.

Usage: applications.py PROGRAM COMMAND...      PROGRAM is `quantize`, such as that of an installed wheel.
"""

from __future__ import annotations

import sys
import tempfile

from measure import TIMES, cost_of, print_table, report_of


def main(program: str, *command: str) -> None:
    with tempfile.TemporaryDirectory() as work:
        record = [program, "record", "-o", f"{work}/seen", "--", *command]
        cost_of(record)
        report, cost = report_of([program, "-m", f"{work}/seen", "-o", f"{work}/small"])
        ways = [list(command), record, [program, "try", f"{work}/small", "--", *command]]
        rounds = [[cost_of(way).seconds for way in ways] for _ in range(3)]
    plain, recorded, tried = map(min, zip(*rounds, strict=True))
    graphs = report.get("graphs") or [report]
    least_db = min(output["sqnr_db"] for graph in graphs for output in graph["outputs"] if output["sqnr_db"])
    size = report["size_bytes"]["after"] / report["size_bytes"]["before"]
    row = [f"{plain:.1f} s", f"{recorded / plain - 1:+.1%}", f"{size:.2f}", f"{plain / tried:.2f}{TIMES}"]
    header = ["time", "with `record`", "size", "speed with `try`", "least SQNR", "cost of quantizing"]
    print_table(header, [[*row, f"{least_db:.1f} dB", str(cost)]])


if __name__ == "__main__":
    main(*sys.argv[1:])
