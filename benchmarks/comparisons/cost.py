"""The time and peak memory of quantizing one model, with `quantize` and with its peers, over those of the floor.

The floor loads the float model and runs the samples once. Each is a whole process on all cores, and they take turns.
"""

from __future__ import annotations

import argparse
import shlex
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import PROGRAM, cost_of, print_table

PLAIN = "--per-channel --weight-type int8 --reduce-range"
OURS = [f"{PLAIN} --method {method}" for method in ("minmax", "percentile", "entropy", "mse")] + ["--target cpu"]
PEERS = ["onnxruntime", "nncf"]


def feeds_of(data: Path) -> Iterator[dict[str, Any]]:
    import numpy as np

    arrays = dict(np.load(data))
    return (dict(zip(arrays, sample, strict=True)) for sample in zip(*arrays.values(), strict=True))


def run_here(name: str, args: argparse.Namespace) -> None:
    """Imports are part of the cost."""
    if name == "floor":
        import onnxruntime

        session = onnxruntime.InferenceSession(args.model)
        for feed in feeds_of(args.data):
            session.run(None, feed)
    else:
        # The peers import PyTorch if it is there, although they do not need it for ONNX.
        sys.modules["torch"] = None  # type: ignore[assignment]
        import peers

        peers.PEERS[name](lambda: feeds_of(args.data), args.transformer, args.model, args.output)


def with_check_or_not(flags: str) -> list[str]:
    """The peers check nothing, so neither do we. Only rescue needs the check."""
    words = shlex.split(flags)
    return words if "--rescue" in words else [*words, "--no-verify"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="an .npz whose first axis counts the samples")
    parser.add_argument("--transformer", action="store_true", help="use the peers' settings for transformers")
    parser.add_argument("--flags", action="append", help="a run of ours; may be repeated")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--here", help=argparse.SUPPRESS)
    parser.add_argument("--output", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        run_here(args.here, args)
        return

    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.onnx")
        itself = [sys.executable, __file__, *sys.argv[1:], "--output", output, "--here"]
        ours = [args.program, "-m", args.model, "--data", args.data, "--samples", "1000000", "-o", output]
        commands = {"floor": [*itself, "floor"]}
        commands |= {f"`{flags}`": [*ours, *with_check_or_not(flags)] for flags in args.flags or OURS}
        commands |= {peer: [*itself, peer] for peer in args.peers}
        rounds = [{name: cost_of(command) for name, command in commands.items()} for _ in range(args.rounds)]

    def row(name: str) -> list[str]:
        pairs = [(costs[name], costs["floor"]) for costs in rounds]
        figures = [(own.seconds, own.mib, own.seconds / floor.seconds, own.mib / floor.mib) for own, floor in pairs]
        seconds, mib, slower, larger = map(statistics.median, zip(*figures, strict=True))
        return [name, f"{seconds:.1f}", f"{mib:.0f}", f"{slower:.2f}", f"{larger:.2f}"]

    print_table(["", "seconds", "MiB", "time over the floor", "memory over the floor"], map(row, commands))


if __name__ == "__main__":
    main()
