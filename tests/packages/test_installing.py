import importlib.metadata
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import onnxquant
import pytest

ARCHIVE = Path(os.environ["ARCHIVE"])
BUNDLE = Path(onnxquant.__file__).parent / "_bundle"
MAIN_JOB = ["-m", "shapes.onnx", "--data", "shapes.npz", "--min-sqnr", "25", "--report", "r.json"]


def test_the_wheels_command_runs_the_main_job():
    subprocess.run(["quantize", *MAIN_JOB], check=True)
    assert json.loads(Path("r.json").read_text())["integer_nodes"] == 5
    assert subprocess.run(["quantize", "-m", "none.onnx"]).returncode == 2


def test_the_archive_runs_after_a_move_with_an_empty_environment():
    shutil.copytree(ARCHIVE, "other place", symlinks=True)
    Path("link").symlink_to("other place/bin/quantize")
    subprocess.run(["./link", *MAIN_JOB], check=True, env={})
    subprocess.run(["./link", "batch", "shapes.onnx", "-o", "out", "--data", "shapes.npz"], check=True, env={})
    assert Path("out/shapes_qdq.onnx").read_bytes() == Path("shapes_qdq.onnx").read_bytes()


@pytest.mark.parametrize("folder", [ARCHIVE, BUNDLE])
def test_only_the_c_library_comes_from_outside(folder, root):
    listing = subprocess.check_output(["ldd", folder / "bin/quantize"], text=True)
    found = dict(re.findall(r"(\S+) => (.+?)(?: \(0x|$)", listing, re.MULTILINE))
    outside = {
        name.split(".")[0] for name, path in found.items() if folder.resolve() not in Path(path).resolve().parents
    }
    assert "libc" in outside
    assert outside <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt"}
    environment = str(root / "build/env/lib").encode()
    assert [file.name for file in (folder / "lib/onnxquant").iterdir() if environment in file.read_bytes()] == []


@pytest.mark.parametrize("folder", [ARCHIVE, BUNDLE])
def test_licences_come_along(folder):
    licensed = {path.name for path in (folder / "share/licenses").iterdir() if path.is_dir() and any(path.iterdir())}
    assert licensed >= {"onnxquant", "onnxruntime", "libonnx", "libstdcxx", "openssl", "eigen", "libsndfile", "soxr"}
    listed = re.findall(r"^(\S+) \S+(?: \S+)?: ", (folder / "share/licenses/PACKAGES.txt").read_text(), re.MULTILINE)
    assert licensed == {"onnxquant", *listed}
    for name in ("libstdcxx", "soxr"):
        texts = [file.read_text() for file in (folder / "share/licenses" / name).rglob("*") if file.is_file()]
        assert any("GENERAL PUBLIC LICENSE" in text and "TERMS AND CONDITIONS" in text for text in texts), name


def test_a_cmake_project_finds_and_uses_the_library(root):
    shutil.copytree(root / "examples/in_memory", "project")
    subprocess.run(["cmake", "-S", "project", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={ARCHIVE}"], check=True)
    subprocess.run(["cmake", "--build", "out"], check=True)
    output = subprocess.check_output(["out/in_memory"], text=True)
    assert "DequantizeLinear" in output
    assert "24 samples" in output


def test_the_conda_recipe_has_the_programs_version(root):
    version = subprocess.check_output(["quantize", "--version"], text=True).split()[1]
    assert version == importlib.metadata.version("onnxquant")
    assert f"version: {version}\n" in (root / "release/recipe.yaml").read_text()
