"""`record` and `try` on Python programs, with the hook that the wheel and the archive ship."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

START = """
import multiprocessing, os, threading, numpy, onnxruntime
images = numpy.load("shapes.npz")["image"][:, None]
def load(model="shapes.onnx"):
    return onnxruntime.InferenceSession(model)
def total(run):
    return sum(float(run(image).max()) for image in images)
def plain(_=None):
    session = load()
    return total(lambda image: session.run(None, {"image": image})[0])
"""
PROGRAMS = {
    "path": "print(plain())",
    "memory": """
session = load(open("shapes.onnx", "rb").read())
print(total(lambda image: session.run(output_names=None, input_feed={"image": image.tolist()})[0]))""",
    "strided": """
session = load()
print(total(lambda image: session.run(None, {"image": numpy.asfortranarray(image)})[0]))""",
    "values": """
session, value = load(), onnxruntime.OrtValue.ortvalue_from_numpy
print(total(lambda image: session.run_with_ort_values(None, {"image": value(image)})[0].numpy()))""",
    "binding": """
session, buffer = load(), images[0].copy()
binding = session.io_binding()
binding.bind_input("image", "cpu", 0, numpy.float32, buffer.shape, buffer.ctypes.data)
binding.bind_output("logits")
def run(image):
    buffer[:] = image
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()[0]
print(total(run))""",
    "threads": """
from concurrent.futures import ThreadPoolExecutor
print(sum(ThreadPoolExecutor(3).map(plain, range(3))))""",
    "children": """
if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            last = sum(pool.map(plain, range(2)))
    print(last)""",
    "a failed run": """
try:
    load().run(None, {"image": numpy.zeros((1, 3, 5, 5), "f")})
except Exception:
    print(plain())""",
}


def output_of(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **options)


def application(code):
    Path("app.py").write_text(START + code)
    return [sys.executable, "app.py"]


@pytest.mark.parametrize("way", PROGRAMS)
def test_a_program_is_recorded_unchanged_and_gets_the_result(way):
    program = application(PROGRAMS[way])
    before = output_of(*program)
    assert output_of("quantize", "record", "-o", "seen", "--", *program) == before
    (model,) = json.loads(Path("seen/recording.json").read_text())["models"]
    assert model["kept_runs"] == 32
    output_of("quantize", "-m", "seen", "-o", "small", "--min-sqnr", 30)
    after = output_of("quantize", "try", "small", "--", *program)
    assert after != before
    assert float(after) == pytest.approx(float(before), rel=0.02)


def test_a_scalar_may_be_fed_as_a_vector():
    graph = """<ir_version: 8, opset_import: ["": 17]> g (float[1,2] x, float gain) => (float[1,2] y)
        <float[2,2] w = {1,2,3,4}> { a = MatMul(x, w)  y = Mul(a, gain) }"""
    onnx.save(onnx.parser.parse_model(graph), "m.onnx")
    program = application("""
session = load("m.onnx")
for image in images:
    session.run(None, {"x": image[0, 0, :1, :2], "gain": numpy.ones(1, "f")})""")
    output_of("quantize", "record", "-o", "seen", "--", *program)
    assert "held-out samples" in output_of("quantize", "-m", "seen", "-o", "small")


def test_a_run_with_nan_is_left_out():
    output_of("quantize", "record", "-o", "seen", "--", *application("images[7] = numpy.nan; plain()"))
    assert json.loads(Path("seen/recording.json").read_text())["models"][0]["kept_runs"] == 31
    output_of("quantize", "-m", "seen", "-o", "small")


def test_a_metric_that_runs_no_model_passes_no_gate():
    metric = " ".join(application("load(); print(0.9)"))
    command = ["quantize", "-m", "shapes.onnx", "--metric-command", metric, "--max-drop", "0"]
    assert "was not seen to run" in subprocess.run(command, capture_output=True, text=True).stderr
    assert not Path("shapes_qdq.onnx").exists()


def test_a_model_that_ran_once_does_not_stop_the_tuner():
    other = onnx.load("shapes.onnx")
    other.graph.initializer[0].raw_data = other.graph.initializer[0].raw_data[:-4] + bytes(4)
    onnx.save(other, "once.onnx")
    program = application("plain(); load('once.onnx').run(None, {'image': images[0]})")
    output_of("quantize", "record", "-o", "seen", "--", *program)
    output_of("quantize", "tune", "-m", "seen", "-o", "small", "--time-limit", 3)
    assert sorted(file.name for file in Path("small").glob("*.onnx")) == ["once.onnx", "shapes.onnx"]


def test_the_programs_own_sitecustomize_and_search_path_stay():
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("print('mine')")
    program = ["env", "PYTHONPATH=own", *application("import sys; plain(); print(sys.path)")]
    before = output_of(*program)
    assert before.startswith("mine")
    assert output_of("quantize", "record", "-o", "seen", "--", *program) == before


def test_a_result_does_not_get_into_the_programs_cache():
    output_of("quantize", "record", "-o", "seen", "--", *application("plain()"))
    output_of("quantize", "-m", "seen", "-o", "small")
    program = application("""
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = "cache.onnx"
onnxruntime.InferenceSession("shapes.onnx", options)""")
    tried = subprocess.run(["quantize", "try", "small", "--", *program], capture_output=True, text=True)
    assert tried.returncode == 1
    assert "would save its optimized form" in tried.stderr
    assert b"zero_point" not in Path("cache.onnx").read_bytes()


def test_the_archive_records_after_a_move():
    shutil.copytree(os.environ["ARCHIVE"], "other place", symlinks=True)
    output_of("other place/bin/quantize", "record", "-o", "seen", "--", *application("plain()"))
    assert Path("seen/1.samples").exists()


def test_the_hook_needs_only_the_c_library():
    listing = output_of("ldd", Path(os.environ["ARCHIVE"], "libexec/onnxquant/libonnxquant_hook.so"))
    needed = {line.split(".")[0].strip() for line in listing.splitlines() if "=>" in line}
    assert "libc" in needed
    assert needed <= {"libc", "libdl", "libm", "libpthread"}
