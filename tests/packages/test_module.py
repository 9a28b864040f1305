import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxquant
import onnxruntime
import pytest
from onnxruntime.quantization import CalibrationDataReader

pytestmark = pytest.mark.filterwarnings("ignore::onnxquant.QuantizationWarning")


def feeds():
    return [{"image": image[None]} for image in np.load("shapes.npz")["image"]]


class Reader(CalibrationDataReader):
    def __init__(self):
        self.left = iter(feeds())

    def get_next(self):
        return next(self.left, None)


FORMS = {
    "path": lambda: Path("shapes.npz"),
    "list": feeds,
    "generator": lambda: iter(feeds()),
    "reader": Reader,
    "arrays": lambda: [feed["image"] for feed in feeds()],
    "stacked": lambda: dict(np.load("shapes.npz")),
    "array": lambda: np.load("shapes.npz")["image"],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_data_gives_the_commands_model(form):
    subprocess.run(["quantize", "-q", "-m", "shapes.onnx", "--data", "shapes.npz", "--per-channel"], check=True)
    source = onnx.load("shapes.onnx")
    model, report = onnxquant.quantize(source, data=FORMS[form](), per_channel=True)
    assert model == onnx.load("shapes_qdq.onnx")
    assert source == onnx.load("shapes.onnx")
    assert report["samples"] == 24


def test_a_path_writes_nothing_and_the_model_runs_in_this_process():
    model, _ = onnxquant.quantize("shapes.onnx", feeds())
    assert sorted(path.name for path in Path().iterdir()) == ["shapes.npz", "shapes.onnx"]
    answers = [
        onnxruntime.InferenceSession(m).run(None, feeds()[0])[0] for m in ("shapes.onnx", model.SerializeToString())
    ]
    np.testing.assert_allclose(*answers, atol=0.05 * np.abs(answers[0]).max())


def test_options_of_each_kind_arrive():
    options = {
        "keep_going": np.False_,
        "overwrite": False,
        "no_verify": True,
        "exclude_op_types": ["Gemm", "Add"],
        "seed": np.int64(3),
        "task": None,
    }
    _, report = onnxquant.quantize("shapes.onnx", output="o/m.onnx", report="r.json", external_data=True, **options)
    assert [report["options"][key] for key in ("verify", "exclude_op_types", "seed")] == [False, ["Gemm", "Add"], 3]
    assert json.loads(Path("r.json").read_text()) == report
    assert Path("o/m.onnx.data").exists()


def test_an_endless_source_is_cut_with_a_warning():
    with pytest.warns(onnxquant.QuantizationWarning, match="Only the first"):
        _, report = onnxquant.quantize("shapes.onnx", itertools.cycle(feeds()))
    assert report["samples"] == 256


def test_the_commands_warnings_are_pythons():
    with pytest.warns(onnxquant.QuantizationWarning, match="random inputs"):
        onnxquant.quantize("shapes.onnx", precision="int8")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ({"per_chanel": True}, 2, "nearest is --per-channel"),
        ({"exclude_nodes": "", "min_sqnr": 90}, 2, "it is empty"),
        ({"report": "shapes.onnx"}, 2, "would be lost"),
        ({"data": [(np.zeros((2, 3)), 1)]}, 2, "no array"),
        ({"data": [], "samples": "x"}, 2, "no sample"),
        ({"data": [{"image": [None]}]}, 2, "no array"),
        ({"data": [{"picture": np.zeros(3)}]}, 1, "picture"),
        ({"data": "shapes.npz", "min_sqnr": 150}, 3, "150"),
    ],
)
def test_errors_carry_the_exit_status(arguments, status, message):
    with pytest.raises(onnxquant.Error, match=message) as raised:
        onnxquant.quantize("shapes.onnx", **arguments)
    assert raised.value.status == status
    assert (raised.value.report is not None) == (status == 3)


def test_importing_loads_none_of_the_users_libraries():
    code = "import onnxquant, sys; print(sorted({'numpy', 'onnx', 'onnxruntime', 'ray'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_an_empty_list_overrides_a_config():
    Path("config.json").write_text(json.dumps({"quant": {"exclude_op_types": ["Conv"]}}))
    _, excluded = onnxquant.quantize("shapes.onnx", config="config.json")
    _, whole = onnxquant.quantize("shapes.onnx", config="config.json", exclude_op_types=[])
    assert whole["options"]["exclude_op_types"] == []
    assert whole["quantized_nodes"] > excluded["quantized_nodes"]
