"""Runs the commands and the Python of the README and of docs/, but for those that need the Hub."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_HUB = re.compile(r"hf:|zoo:|--model-id|-m (smollm|whisper|minilm)")
APPLICATION = """import numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
print(numpy.mean([session.run(None, {"image": image[None]})[0].max() for image in numpy.load("calib.npz")["image"]]))
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [line.replace("./dev run ", "quantize ") for block in blocks(page, "sh") for line in block.splitlines()]
    return [line for line in lines if line.startswith("quantize ") and not NEEDS_HUB.search(line)]


def save(name, graph):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), name)


@pytest.fixture(autouse=True)
def files_that_the_pages_name(example):
    shutil.copytree(ROOT / "data", "data")
    shutil.copytree(ROOT / "tests/fixtures/images", "photos")
    shutil.copytree("photos", "other_photos")
    Path(".venv").symlink_to(sys.prefix)
    Path("zoo").mkdir()
    for name in ("model.onnx", "zoo/a.onnx", "zoo/b.onnx"):
        shutil.copy("shapes.onnx", name)
    for name in ("calib.npz", "other.npz", "zoo/calib.npz"):
        shutil.copy("shapes.npz", name)
    for name in ("ocr.py", "score.py"):
        Path(name).write_text(APPLICATION)
    save(
        "captioner.onnx",
        """g (float[1,3,H,W] image, int64[1,8] ids) => (float[1,1,H,W] y, int64[1,8] same) <float[1,3,1,1] w = {1,2,3}>
           { y = Conv(image, w)  same = Identity(ids) }""",
    )
    save(
        "detector.onnx",
        """g (float[1,4] x) => (float[1,4] boxes, float[1,4] scores)
           { stage2_out = Relu(x)  boxes = Exp(stage2_out)  scores = Sigmoid(stage2_out) }""",
    )


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page):
    for line in commands(page):
        finished = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
        assert finished.returncode == 0, f"{line}\n{finished.stderr}"


def test_the_readme_shows_what_its_first_command_prints():
    def form(summary):
        """Figures differ between CPUs."""
        return re.sub(r"[-+]?\d+\.\d+|faster|slower|sample \d+", "_", summary).replace(", so it was dropped", "")

    printed = subprocess.check_output(["bash", "-c", commands(PAGES[0])[0]], text=True)
    assert form(printed) in form(PAGES[0].read_text())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_of_a_page_runs_in_order(page, request):
    import onnxquant
    from onnxruntime import quantization

    feeds = [{"image": image[None]} for image in np.load("calib.npz")["image"]]

    class Reader(quantization.CalibrationDataReader):
        """Starts again at its end, since a page may use it twice."""

        position = 0

        def get_next(self):
            self.position = (self.position + 1) % (len(feeds) + 1)
            return feeds[self.position - 1] if self.position else None

    if any("onnxquant.ray" in block for block in blocks(page, "python")):
        request.getfixturevalue("cluster")
    given = {"onnxquant": onnxquant, "feeds": feeds, "reader": Reader()}
    given |= {name: getattr(quantization, name) for name in ("quantize_static", "QuantType")}
    for block in blocks(page, "python"):
        exec(block, given)
