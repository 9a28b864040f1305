"""Results in OpenVINO and in OpenCV 4 and 5, wherever those get the float model right."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from small_nets import NETS, float_model, samples_for

RELEASES = {
    "openvino": ("openvino", "openvino==2026.5.1"),
    "opencv4": ("opencv", "opencv-python-headless==4.14.0.94"),
    "opencv5": ("opencv", "opencv-python-headless==5.1.0.95"),
}
DATA = ["--data", "samples.npz"]
# Nets this small would mostly compute in float by default.
FORMS = {"default": DATA, "integers": [*DATA, "--no-float-where-faster"], "without_data": []}


def sqnr_db(expected, actual):
    expected, actual = expected.ravel().astype(float), actual.ravel().astype(float)
    if expected.size != actual.size:
        return -np.inf
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((expected - actual) ** 2), 1e-30))


def in_onnxruntime(model, level=onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    return onnxruntime.InferenceSession(model, options).run(None, {"x": np.load(model.with_name("x.npy"))})[0]


def quantize_all(root, nets, forms, loudness=1):
    def quantize_one(name):
        folder, model = root / name, float_model(*nets[name])
        folder.mkdir()
        onnx.save(model, folder / "float.onnx")
        unseen, *seen = samples_for(model) * loudness
        np.save(folder / "x.npy", unseen)
        np.savez(folder / "samples.npz", x=seen)
        command = ["quantize", "-m", "float.onnx", "--threads", "1", "-o"]
        for form, flags in forms.items():
            check = [] if "--rescue" in flags else ["--no-verify"]
            summary = subprocess.check_output([*command, f"{form}.onnx", *flags, *check], cwd=folder, text=True)
            (folder / f"{form}.summary").write_text(summary)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(quantize_one, nets))
    return root


@pytest.fixture(scope="module")
def faults_in(tmp_path_factory):
    """Gives a function that runs a folder's models in a release, and says what is wrong with each that is wrong."""
    packages = tmp_path_factory.mktemp("packages")

    def faults_in(release, root):
        runtime, requirement = RELEASES[release]
        if not (packages / release).exists():
            flags = ["--quiet", "--no-deps", "--no-compile", "--target", packages / release]
            subprocess.run([sys.executable, "-m", "pip", "install", *flags, requirement], check=True)
        # CI=true switches OpenVINO's telemetry off.
        environment = {**os.environ, "PYTHONPATH": str(packages / release), "CI": "true", "OPENCV_LOG_LEVEL": "SILENT"}
        script = Path(__file__).with_name("in_other_runtime.py")
        subprocess.run([sys.executable, script, runtime, root], env=environment, check=True)
        faults = {}
        for model in root.glob("*/*.onnx"):
            output, expected = model.with_suffix(f".{runtime}.npy"), in_onnxruntime(model.with_name("float.onnx"))
            if not output.exists():
                faults[model.parent.name, model.stem] = model.with_suffix(f".{runtime}.txt").read_text()
                continue
            here, there = sqnr_db(expected, in_onnxruntime(model)), sqnr_db(expected, np.load(output))
            if not there > min(here - 3, 50 if model.stem == "float" else 35):
                faults[model.parent.name, model.stem] = f"{there:.0f} dB, against {here:.0f}"
        return faults

    return faults_in


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    return quantize_all(tmp_path_factory.mktemp("portable"), NETS, FORMS)


@pytest.mark.parametrize("release", RELEASES)
def test_portable_results_are_right(portable, faults_in, release):
    faults = faults_in(release, portable)
    unreadable = {name for name, form in faults if form == "float"}
    assert len(unreadable) < 8
    assert {key: fault for key, fault in faults.items() if key[0] not in unreadable} == {}


@pytest.mark.parametrize("release", RELEASES)
def test_row_scales_are_right(tmp_path, faults_in, release):
    nets = {
        "matmul": ("float[1,128,128] x", "h = MatMul(x, w128x128)  y = Tanh(h)"),
        "conv": ("float[1,128,128] x", "h = Conv<kernel_shape=[1]>(x, w128x128x1, w128)  y = Tanh(h)"),
    }
    # The first rows and the first steps are loud, and the Tanh makes the quiet ones count as much.
    loudness = np.ones((128, 128), np.float32)
    loudness[:2, :2] = 1000
    root = quantize_all(tmp_path, nets, {"rows": [*DATA, "--rescue", "--no-float-where-faster"]}, loudness)
    assert all("row scales" in (root / name / "rows.summary").read_text() for name in nets)
    assert faults_in(release, root) == {}


def test_portable_results_stay_right_when_onnxruntime_fuses_them(portable):
    for model in portable.glob("*/*.onnx"):
        expected = in_onnxruntime(model.with_name("float.onnx"))
        fused = in_onnxruntime(model, onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL)
        assert sqnr_db(expected, fused) > min(sqnr_db(expected, in_onnxruntime(model)) - 3, 30), model


def test_results_for_openvino_are_right(tmp_path, faults_in):
    forms = {"openvino": [*DATA, "--target", "openvino"]}
    assert faults_in("openvino", quantize_all(tmp_path, NETS, forms)) == {}


def test_the_summary_names_what_opencv_4_cannot_read(tmp_path, faults_in):
    forms = {name: [*DATA, "--target", "portable", "-p", name] for name in ("int4", "w8a16", "dynamic", "w8a32")}
    faults = faults_in("opencv4", quantize_all(tmp_path, {"matmuls": NETS["matmuls_in_a_row"]}, forms))
    named = {
        form for form in forms if "Not for every runtime: OpenCV" in (tmp_path / f"matmuls/{form}.summary").read_text()
    }
    assert {form for _, form in faults} == named == {"int4", "w8a16", "dynamic"}
