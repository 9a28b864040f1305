"""Quantize each of ONNX's own operator test models, and count what comes of them.

Each must be quantized, passed through, or refused with a reason: no crash, no invalid model, and no output far from
the float model's without a warning. The models take their weights as inputs, so each is also tried with all inputs
but the first as constants.

Usage: node_tests.py PROGRAM [FLAG...]      Needs the onnx package.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def is_valid(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def with_constants(case, folder):
    """The case with constant weights, or None where it has none."""
    model = onnx.load(case / "model.onnx")
    inputs = model.graph.input
    if len(inputs) < 2 or not all(value.type.HasField("tensor_type") for value in inputs):
        return None
    for number, value in enumerate(inputs[1:], 1):
        model.graph.initializer.append(onnx.load_tensor(case / "test_data_set_0" / f"input_{number}.pb"))
        model.graph.initializer[-1].name = value.name
    del inputs[1:]
    model.ir_version = max(model.ir_version, 4)
    (folder / "test_data_set_0").mkdir()
    (folder / "test_data_set_0" / "input_0.pb").write_bytes((case / "test_data_set_0" / "input_0.pb").read_bytes())
    onnx.save(model, folder / "model.onnx")
    return folder


def outcome(command, case, folder):
    """What came of the case, and why."""
    source, output, report = case / "model.onnx", folder / "out.onnx", folder / "report.json"
    data = ["--data", case] if onnx.load(source).graph.input else []
    done = subprocess.run(
        [*command, "-m", source, "-o", output, "--report", report, "--no-rescue", *data],
        capture_output=True,
        text=True,
        timeout=120,
    )
    if done.returncode:
        reason = done.stderr.partition("error: ")[2].strip()
        is_our_fault = "the quantized model" in reason or "fault in onnxquant" in reason
        return "refused" if done.returncode in (1, 2) and reason and not is_our_fault else "FAULT", reason
    if is_valid(source) and not is_valid(output):
        return "FAULT", "the output is not valid"
    result = json.loads(report.read_text())
    worst = min((o["sqnr_db"] for o in result["outputs"] if o["sqnr_db"] is not None), default=200)
    if worst < 20 and not any(warning.startswith("Output") for warning in result["warnings"]):
        return "FAULT", f"{worst:.1f} dB without a warning"
    return "quantized" if result["quantized_nodes"] or result["qdq_nodes"] else "passed through", f"{worst:.1f} dB"


def try_case(command, case):
    with tempfile.TemporaryDirectory() as scratch:
        forms = {"as shipped": case, "with constants": with_constants(case, Path(scratch))}
        return [(form, case.name, *outcome(command, path, Path(scratch))) for form, path in forms.items() if path]


def main():
    with ThreadPoolExecutor(2) as pool:
        rows = [
            row for rows in pool.map(lambda case: try_case(sys.argv[1:], case), sorted(CASES.iterdir())) for row in rows
        ]
    for form, name, kind, detail in rows:
        if kind != "passed through":
            print(f"{kind:10} {name} ({form}): {detail:.250}".replace("\n", " "))
    for (form, kind), count in sorted(Counter((form, kind) for form, _, kind, _ in rows).items()):
        print(f"{form}: {count} {kind}")
    return int(any(kind == "FAULT" for _, _, kind, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
