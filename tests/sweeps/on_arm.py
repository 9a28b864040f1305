"""Quantizes a zoo for Arm64, and runs the results in ONNX Runtime's aarch64 wheel under an emulator.

Each folder of ZOO has model.onnx, calib.npz, whose first axis counts the samples, and eval.npz with one more input.
It prints the SQNR that the report claims, and the one on that input: on this CPU with each node run as written, and in
the emulator. It fails if the last is below 35 dB and over 3 dB below the first, or if a node with quantized operands
gets no integer kernel. An emulator shows no speed.
It needs micromamba, Debian's qemu-user, libc6-arm64-cross and libstdc++6-arm64-cross, and numpy, onnx and onnxruntime.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

PLENTY_DB = 35
CPU = "neoverse-n1"
CPU_INFO = """processor\t: 0
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x3
CPU part\t: 0xd0c
CPU revision\t: 1

"""
EMULATED = """import pickle, sys, onnxruntime
model, feed, executed = pickle.load(sys.stdin.buffer)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level, options.optimized_model_filepath = 1, 3, executed
session = onnxruntime.InferenceSession(model, options)
pickle.dump(session.run(None, feed), sys.stdout.buffer)"""
INTEGER_KERNELS = {"QLinearConv", "QGemm", "QLinearMatMul", "MatMulIntegerToFloat"}


def set_up(root):
    """Makes the emulator's root folder: Python, the wheels, the C library, and the files that describe an Arm CPU."""
    python = ["--platform", "linux-aarch64", "-c", "conda-forge", "python=3.12"]
    subprocess.run(
        ["micromamba", "create", "--quiet", "--yes", "--no-pyc", "--prefix", root / "python", *python], check=True
    )
    wheels = ["--platform", "manylinux_2_28_aarch64", "--python-version", "3.12", "--only-binary=:all:", "--no-deps"]
    packages = [f"onnxruntime=={onnxruntime.__version__}", f"numpy=={np.__version__}"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", *wheels, "--target", root / "wheels", *packages], check=True
    )
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    files = {"proc/cpuinfo": CPU_INFO} | {
        f"sys/devices/system/cpu/{name}": "0\n" for name in ("possible", "present", "online", "kernel_max")
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def emulated(root, model, feed, executed):
    command = ["qemu-aarch64", "-cpu", CPU, "-L", root, root / "python/bin/python3.12", "-c", EMULATED]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(root / "wheels"), "ORT_DISABLE_TELEMETRY": "1"}
    return pickle.loads(
        subprocess.check_output(command, input=pickle.dumps((str(model), feed, str(executed))), env=environment)
    )


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def wanted_kernels(model):
    """Counts the weighted nodes whose input and weight are both quantized."""
    nodes = list(nodes_of(model.graph))
    dequantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    weighted = [node for node in nodes if node.op_type in ("Conv", "Gemm", "MatMul")]
    return sum(set(node.input[:2]) <= dequantized for node in weighted) + sum(
        node.op_type in INTEGER_KERNELS for node in nodes
    )


def worst_sqnr_db(expected, actual):
    pairs = [(want.astype(float), got.astype(float)) for want, got in zip(expected, actual, strict=True)]
    return min(100, *(10 * np.log10(np.sum(want**2) / max(np.sum((want - got) ** 2), 1e-30)) for want, got in pairs))


def as_written(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def holds(folder, root, scratch, command):
    result, report_file, executed = scratch / "result.onnx", scratch / "report.json", scratch / "executed.onnx"
    files = ["-m", folder / "model.onnx", "-o", result, "--data", folder / "calib.npz", "--report", report_file]
    subprocess.run([*command, *files, "--target", "arm"], check=True, capture_output=True)
    report = json.loads(report_file.read_text())
    if not report["quantized_nodes"]:
        return True
    claimed = min(output["sqnr_db"] for output in report["outputs"] if output["sqnr_db"] is not None)
    feed = dict(np.load(folder / "eval.npz"))
    expected = as_written(folder / "model.onnx", feed)
    here, there = (
        worst_sqnr_db(expected, actual) for actual in (as_written(result, feed), emulated(root, result, feed, executed))
    )
    wanted = wanted_kernels(onnx.load(result))
    fused = sum(node.op_type in INTEGER_KERNELS for node in nodes_of(onnx.load(executed).graph))
    print(f"| {folder.name} | {claimed:.1f} | {here:.1f} | {there:.1f} | {fused} of {wanted} |", flush=True)
    return there >= min(claimed - 3, PLENTY_DB) and fused >= wanted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--root", type=Path, default=Path("build/arm"), help="where the emulated system is kept")
    args, flags = parser.parse_known_args()
    root = args.root.resolve()
    if not (root / "proc").exists():
        set_up(root)
    onnxruntime.set_default_logger_severity(3)
    print("| model | reported | here | emulated | integer kernels |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folders = sorted(path.parent for path in args.zoo.glob("*/calib.npz"))
        failed = [folder.name for folder in folders if not holds(folder, root, Path(scratch), [args.program, *flags])]
    sys.exit(f"These do not hold: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
