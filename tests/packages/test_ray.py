"""On a real cluster."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import onnxquant
import pytest

pytestmark = pytest.mark.filterwarnings("ignore")


def make_zoo():
    Path("bad.onnx").write_text("no model")
    models = [{"model": "shapes.onnx", "output": f"{at}.onnx", "quant": {"seed": at}} for at in range(6)]
    quant = {"target": "cpu", "samples": 1500, "task": "random"}
    Path("zoo.json").write_text(json.dumps({"quant": quant, "models": [*models, "bad.onnx"]}))


def outputs(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.onnx")}


def running_workers():
    """The Ray workers whose `quantize batch` is at work on a model."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"--report=/dev/stdout" in (process / "cmdline").read_bytes() and (process / "cwd").samefile("."):
                yield parent_of(parent_of(process.name))


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[1])


def test_all_nodes_are_on_loopback(cluster):
    assert {node.node_ip_address for node in cluster.list_all_nodes()} == {"127.0.0.1"}


def test_a_spread_calibration_has_the_bytes_of_one_run(cluster):
    flags = ["-m", "shapes.onnx", "--data", "shapes.npz", "--samples", "20", "--method", "mse"]
    subprocess.run(["quantize", "-q", *flags, "--save-calibration", "local.json"], check=True)
    onnxquant.ray.calibrate("shapes.onnx", "kept/spread.json", data="shapes.npz", samples=20, parts=3)
    assert [path.name for path in Path("kept").iterdir()] == ["spread.json"]
    assert Path("kept/spread.json").read_bytes() == Path("local.json").read_bytes()
    options = {"data": "shapes.npz", "samples": 20, "method": "mse"}
    onnxquant.quantize("shapes.onnx", output="spread.onnx", load_calibration="kept/spread.json", **options)
    assert Path("spread.onnx").read_bytes() == Path("shapes_qdq.onnx").read_bytes()


def test_a_wrong_call_starts_no_task(cluster):
    for options, message in [({"method": "best"}, "--method"), ({"threads": 64}, "64 cores")]:
        with pytest.raises(onnxquant.Error, match=message) as raised:
            onnxquant.ray.batch("shapes.onnx", **options)
        assert raised.value.status == 2


def test_a_worker_that_keeps_dying_fails_its_model_alone(cluster):
    make_zoo()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(onnxquant.ray.batch, "zoo.json", output="out", retries=0, junit="j.xml")
        os.kill(first_worker(running), signal.SIGKILL)
        report = running.exception().report
    assert (report["counts"]["done"], report["counts"]["failed"]) == (5, 2)
    assert len(ElementTree.parse("j.xml").findall(".//failure")) == 2
    assert "Ray task failed" in str(running.exception())


def first_worker(running):
    while not running.done():
        if workers := list(running_workers()):
            return workers[0]
        time.sleep(0.01)
    pytest.fail(f"the batch ended before a worker was seen: {running.exception()}")


def test_a_batch_that_loses_a_node_equals_a_local_one(cluster):
    make_zoo()
    local = subprocess.run(
        ["quantize", "batch", "zoo.json", "-o", "out", "--report", "local.json", "--junit", "local.xml"]
    )
    assert local.returncode == 1
    shutil.move("out", "local")

    with ThreadPoolExecutor() as pool:
        running = pool.submit(onnxquant.ray.batch, "zoo.json", output="out", report="ray.json", junit="ray.xml")
        worker = first_worker(running)
        raylets = {node.all_processes["raylet"][0].process.pid: node for node in cluster.worker_nodes}
        node = raylets[parent_of(worker)]
        os.kill(worker, signal.SIGKILL)
        cluster.remove_node(node, allow_graceful=False)
        assert running.exception().status == 1

    assert len(outputs("out")) == 6
    assert outputs("out") == outputs("local")
    assert without_times("ray.json") == without_times("local.json")
    assert verdicts("ray.xml") == verdicts("local.xml")
    with pytest.raises(onnxquant.Error) as again:
        onnxquant.ray.batch("zoo.json", output="out")
    assert again.value.report["counts"]["up_to_date"] == 6


def without_times(file):
    """A killed worker's program may finish by itself, so that the second try finds its model up to date."""
    report = json.loads(Path(file).read_text())
    report["counts"]["done"] += report["counts"].pop("up_to_date")
    for model in report["models"]:
        model.update(seconds=0, status=model["status"].replace("up_to_date", "done"))
        if model["report"]:
            model["report"].update(latency_ms=None, warnings=None)
            del model["report"]["options"]["threads"]
    return report


def verdicts(file):
    suite = ElementTree.parse(file).getroot()[0]
    return suite.get("failures"), [(case.get("name"), [verdict.attrib for verdict in case]) for case in suite]
