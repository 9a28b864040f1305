"""How the time of `quantize` grows with ten times the samples, nodes or weights, and how fast it starts.

Usage: scaling.py PROGRAM [FLAG...]      The flags go to each run. It needs numpy and onnx.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

NODES_PER_BLOCK = 4


def residual_blocks(nodes: int, width: int, rows: int) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    body, weights = [], []
    blocks = nodes // NODES_PER_BLOCK
    for at in range(blocks):
        for name, shape in ((f"w{at}", (width, width)), (f"b{at}", (width,))):
            values = random.standard_normal(shape, np.float32) / np.float32(np.sqrt(width * blocks))
            weights.append(onnx.numpy_helper.from_array(values, name))
        body += [
            onnx.helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"m{at}"]),
            onnx.helper.make_node("Add", [f"m{at}", f"b{at}"], [f"a{at}"]),
            onnx.helper.make_node("Tanh", [f"a{at}"], [f"t{at}"]),
            onnx.helper.make_node("Add", [f"t{at}", f"x{at}"], [f"x{at + 1}"]),
        ]
    first, last = ([onnx.helper.make_tensor_value_info(f"x{at}", 1, [rows, width])] for at in (0, blocks))
    graph = onnx.helper.make_graph(body, "blocks", first, last, weights)
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


def seconds(command: list[str], repeat: int) -> float:
    best = float("inf")
    for _ in range(repeat):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        best = min(best, time.perf_counter() - start)
    return best


def main(program: str, *flags: str) -> None:
    print(f"--help: {1000 * seconds([program, '--help'], 20):.0f} ms", flush=True)
    # Each size is nodes, width, rows and samples.
    growths = {
        "100 to 1000 samples": [(40, 512, 128, 100), (40, 512, 128, 1000)],
        "1000 to 10,000 nodes": [(1000, 16, 1, 10), (10_000, 16, 1, 10)],
        "10,000 to 100,000 nodes": [(10_000, 16, 1, 10), (100_000, 16, 1, 10)],
        "10 to 100 million weights": [(40, 1000, 1, 10), (40, 3162, 1, 10)],
    }
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        for name, sizes in growths.items():
            times = []
            for nodes, width, rows, samples in sizes:
                onnx.save(residual_blocks(nodes, width, rows), model)
                times.append(seconds([program, "-m", str(model), "--samples", str(samples), *flags], 2))
            print(f"{name}: {times[0]:.2f} s to {times[1]:.2f} s, {times[1] / times[0]:.1f} times", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
