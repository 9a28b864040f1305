"""These tests run on the installed wheel and the unpacked archive. `./dev test-packages` sets that up."""

import shutil
import tempfile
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


@pytest.fixture(scope="module")
def cluster():
    """A Ray head without cores, and two nodes with one each, all on loopback."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        # Without this file, Ray asks the clouds' metadata servers where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Its switch for loopback, which is read on import.
        import ray
        from ray.cluster_utils import Cluster

        started = Cluster()
        try:
            started.add_node(num_cpus=0, include_dashboard=False, node_ip_address="127.0.0.1")
            for _ in range(2):
                started.add_node(num_cpus=1, node_ip_address="127.0.0.1")
            ray.init(address=started.address)
            import onnxquant.ray  # noqa: F401

            yield started
        finally:
            ray.shutdown()
            started.shutdown()
