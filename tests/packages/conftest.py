"""These tests run on the installed wheel and the unpacked archive. `./dev test-packages` sets that up."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    """Each test runs in a folder with shapes.onnx and shapes.npz."""
    for name in ("shapes.onnx", "shapes.npz"):
        shutil.copy(ROOT / "data" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
