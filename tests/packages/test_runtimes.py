"""The program on other releases of ONNX Runtime, and on Qualcomm's NPU emulator, whose licence allows only testing."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import onnx
import pytest

MAIN_JOB = ["quantize", "-m", "shapes.onnx", "--data", "shapes.npz", "--report", "report.json"]


def installed(folder, *requirements):
    flags = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--python-version=3.12"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, "--target", folder, *requirements], check=True)
    return folder


def report_of(*flags):
    subprocess.run([*MAIN_JOB, *flags], check=True)
    return json.loads(Path("report.json").read_text())


@pytest.mark.parametrize("release", ["1.22.0", "1.26.0"])
def test_an_earlier_release_calibrates_and_checks(release):
    runtime = installed("runtime", f"onnxruntime=={release}")
    for flags in (["--target", "cpu"], ["-p", "w8a16"], ["-p", "fp16"]):
        report = report_of("--runtime", runtime, *flags)
        assert report["runtime"]["version"] == release
        assert report["outputs"][0]["sqnr_db"] > 28


def test_a_release_that_is_too_old_is_named():
    runtime = installed("runtime", "onnxruntime==1.20.1")
    done = subprocess.run([*MAIN_JOB, "--runtime", runtime], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "error: --runtime: ONNX Runtime 1.20.1 is too old. Use 1.22 or later.\n",
    )


def test_openvino_checks_and_times_the_result(monkeypatch):
    monkeypatch.setenv("CI", "true")
    runtime = installed("runtime", "onnxruntime-openvino==1.24.1")
    report = report_of("--runtime", runtime, "--target", "openvino", "--verify-provider", "openvino")
    assert (report["runtime"]["provider"], report["runtime"]["fallback_nodes"]) == ("openvino", [])
    assert report["outputs"][0]["sqnr_db"] > 28
    assert report["latency_ms"]["after"] > 0


@pytest.fixture
def on_npu():
    library = Path(sysconfig.get_path("platlib"), "onnxruntime_qnn/libonnxruntime_providers_qnn.so")
    return ["--target", "qnn", "--batch-size", "1", "--verify-provider", "qnn", "--provider-library", library]


@pytest.mark.parametrize(("precision", "least_db"), [("int8", 28), ("w8a16", 40), ("int16", 50), ("w4a8", 18)])
def test_the_npu_runs_all_of_the_result(on_npu, precision, least_db):
    report = report_of(*on_npu, "-p", precision)
    assert (report["runtime"]["provider"], report["runtime"]["fallback_nodes"]) == ("qnn", [])
    assert report["outputs"][0]["sqnr_db"] > least_db


def test_nodes_that_the_npu_lacks_are_listed_and_its_chatter_stays_out_of_the_model(on_npu):
    model = onnx.load("shapes.onnx")
    model.graph.node.append(onnx.helper.make_node("Sinh", ["logits"], ["y"], "odd"))
    model.graph.output[0].name = "y"
    onnx.save(model, "shapes.onnx")
    done = subprocess.run([*MAIN_JOB, *on_npu, "--no-rescue", "-o", "-"], check=True, capture_output=True)
    onnx.checker.check_model(onnx.load_from_string(done.stdout))
    assert "odd" in json.loads(Path("report.json").read_text())["runtime"]["fallback_nodes"]
    assert b"to the CPU: " in done.stderr


def test_a_provider_that_does_not_start_checks_nothing(on_npu):
    done = subprocess.run([*MAIN_JOB, *on_npu, "--provider-option", "backend_path=none.so"], capture_output=True)
    assert done.returncode == 1
    assert b"took none of the nodes" in done.stderr


def test_the_tuner_measures_on_the_npu(on_npu):
    subprocess.run(["quantize", "tune", *MAIN_JOB[1:], *on_npu, "--time-limit", "5"], check=True)
    report = json.loads(Path("report.json").read_text())
    assert report["runtime"]["provider"] == "qnn"
    assert report["outputs"][0]["sqnr_db"] > 20
