"""Fits the cost table of src/quant/plan/kernel_costs.cpp to the kernels of the installed ONNX Runtime, and prints it.

usage: kernel_costs.py QUANTIZE

It times chains of layers of random sizes, in float and as `QUANTIZE --target cpu` writes them. The table has the
rows of two runs: one on a CPU with AVX2 alone, and one with AVX-512 and VNNI.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from scipy.optimize import nnls

KINDS = "conv odd_conv thin_conv depthwise odd_depthwise grouped matmul elementwise pool max_pool boundary".split()  # noqa: SIM905
# A kernel's time is linear in these counts.
COUNTS = ("calls", "multiplications", "values", "weights", "taps")
random = np.random.default_rng(0)


class Chain:
    """A model that grows at its end, with the counts of its kernels."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.positions = math.prod(shape) // shape[1]
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.last = "x"
        self.counts = np.zeros((len(KINDS), len(COUNTS)))
        self.count("boundary", 2, 0, 2 * math.prod(shape), 0)

    def count(self, kind: str, *counts: int) -> None:
        self.counts[KINDS.index(kind), : len(counts)] += counts

    def add(self, op_type: str, *inputs: str, **attributes: object) -> None:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, [self.last, *inputs], [name], **attributes))
        self.last = name

    def weight(self, *shape: int) -> str:
        values = random.normal(size=shape) / math.sqrt(math.prod(shape[1:]))
        self.weights.append(numpy_helper.from_array(values.astype("f"), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def conv(self, kind: str, inputs: int, outputs: int, size: int, groups: int = 1) -> None:
        axes = len(self.shape) - 2
        shape = (outputs, inputs // groups, *[size] * axes)
        self.add("Conv", self.weight(*shape), self.weight(outputs), pads=[size // 2] * 2 * axes, group=groups)
        self.add("Relu")
        weights, taps = math.prod(shape), self.positions * size**axes
        self.count(kind, 1, self.positions * weights, self.positions * (inputs + outputs), weights, taps)

    def save(self, path: Path) -> None:
        ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.shape)] for name in ("x", self.last)]
        graph = helper.make_graph(self.nodes, "chain", ends[0], ends[1], self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def pick(*choices: int) -> int:
    return int(random.choice(choices))


def draw(kind: str) -> tuple[tuple[int, ...], Callable[[Chain], None]]:
    """Returns an input shape, and a function that appends a block which keeps that shape."""
    is_odd = kind.startswith("odd")
    channels = pick(10, 18, 30, 58) if is_odd else pick(16, 32, 48, 64, 96, 128, 256)
    if kind == "odd_depthwise":
        channels = pick(8, 12, 24, 40, 72, 88, 116)
    if kind == "thin_conv":
        channels = pick(1, 1, 2)
    other = pick(14, 22, 50) if is_odd else pick(8, 16, 24, 64, 128)
    side = pick(*(side for side in (1, 4, 7, 14, 28, 56, 112) if side * side * max(channels, other) < 500_000))
    size = pick(3, 3, 5) if "depthwise" in kind or kind == "thin_conv" else pick(1, 1, 1, 3, 3, 5)
    groups = pick(2, 4, 8)
    shape: tuple[int, ...] = (1, channels, side, side)
    if kind == "odd_conv" and pick(0, 1):
        shape = (1, channels * 4, side * 4)
    if kind == "matmul":
        shape = (pick(1, 1, 8, 32, 128), pick(16, 64, 256, 768))
    channels = shape[1]

    def block(chain: Chain) -> None:
        before = chain.last
        if kind == "matmul":
            for rows, columns in ((channels, other * 8), (other * 8, channels)):
                chain.add("MatMul", chain.weight(rows, columns))
                chain.count(kind, 1, shape[0] * rows * columns, shape[0] * (rows + columns), rows * columns)
        elif "depthwise" in kind:
            chain.conv(kind, channels, channels, size, channels)
        elif kind == "grouped":
            chain.conv(kind, channels, channels, size, groups)
        elif "conv" in kind:
            chain.conv(kind, channels, other, size)
            chain.conv(*(("conv", other, channels, 1) if kind == "thin_conv" else (kind, other, channels, size)))
        else:
            chain.conv("depthwise", channels, channels, 3, channels)
            if "pool" in kind:
                chain.add("AveragePool" if kind == "pool" else "MaxPool", kernel_shape=[3, 3], pads=[1] * 4)
            else:
                chain.add("Add" if groups < 8 else "Mul", before)
            chain.count(kind, 1, 0, math.prod(shape) * (2 if "pool" in kind else 3), 0)
            chain.conv("depthwise", channels, channels, 3, channels)

    return shape, block


def nanoseconds(paths: list[Path], shape: tuple[int, ...]) -> list[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options) for path in paths]
    feed = {"x": random.normal(size=shape).astype("f")}
    best = [math.inf] * len(paths)
    for _ in range(15):
        for at, session in enumerate(sessions):
            start = time.perf_counter_ns()
            session.run(None, feed)
            best[at] = min(best[at], time.perf_counter_ns() - start)
    return best


def main() -> None:
    flags = "--target cpu --no-float-where-faster --no-equalize --no-smooth --no-bias-correction --rounding nearest"
    flags += " --task random --samples 1 --no-verify"
    rows, times = [], []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "float.onnx"), Path(folder, "integer.onnx")]
        for kind in KINDS[:-1] * 30:
            shape, block = draw(kind)
            chain = Chain(*shape)
            for blocks in (1, 4):
                for _ in range(blocks):
                    block(chain)
                chain.save(paths[0])
                subprocess.run([sys.argv[1], "-q", "-m", paths[0], "-o", paths[1], *flags.split()], check=True)
                rows.append(chain.counts.flatten())
                times.append(nanoseconds(paths, shape))
    fits = []
    for name, measured in zip(("float", "integer"), np.transpose(times), strict=True):
        # Dividing by the time fits the relative error.
        relative = np.array(rows) / measured[:, None]
        fits.append(nnls(relative, np.ones(len(rows)))[0])
        print(f"// The median error in {name} is {np.median(np.abs(relative @ fits[-1] - 1)):.0%}.")
    for kind, *sides in zip(KINDS, *(fit.reshape(len(KINDS), -1) for fit in fits), strict=True):
        cells = ("{" + ", ".join(f"{float(f'{value:.2g}'):g}" for value in side) + "}" for side in sides)
        print(f"{{{kind}, {{{', '.join(cells)}}}}},")


if __name__ == "__main__":
    main()
