"""The variants of a small text encoder in transformers.js itself. Chromium must be on the path, or in $CHROMIUM."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import transformers_js
from small_nets import float_model
from tokenizers import Tokenizer, models, pre_tokenizers

LEAST_DB = {"q8": 28, "int8": 28, "uint8": 28, "fp16": 50, "q4": 14, "q4f16": 14}
ENCODER = """
    e = Gather(w100x64, input_ids)  n = LayerNormalization(e, w64_gain, w64_shift)
    q = MatMul(n, w64x64_q)  k = MatMul(n, w64x64_k)  v = MatMul(n, w64x64_v)  t = Transpose<perm=[0,2,1]>(k)
    s = MatMul(q, t)  p = Softmax(s)  o = MatMul(p, v)  r = Add(o, n)  l = LayerNormalization(r, w64_a, w64_b)
    m = MatMul(l, w64x128)  h = Add(m, w128)  a = Relu(h)  y = MatMul(a, w128x64)"""


def sentences(count, seed):
    return [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(seed).integers(2, 100, (count, 12))]


def export(folder):
    model = float_model("int64[batch,tokens] input_ids", ENCODER)
    model.graph.node[-1].output[0] = model.graph.output[0].name = "last_hidden_state"
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx/model.onnx")
    tokenizer = Tokenizer(models.WordPiece({f"w{word}": word for word in range(100)}, unk_token="w1"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "w0", "model_max_length": 16}))
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the library in web/, and the models float, whole and split. The last one has sidecars."""
    folder = tmp_path_factory.mktemp("transformers_js")
    transformers_js.install(folder / "web")
    export(folder / "float")
    Path(folder, "text.txt").write_text("\n".join(sentences(64, seed=0)))
    command = ["quantize", "-m", "float", "--data", "text.txt", "--variants", "all", "-o"]
    subprocess.run([*command, "whole"], cwd=folder, check=True)
    subprocess.run([*command, "split", "--external-data"], cwd=folder, check=True)
    return folder


def assert_close_to_float(answer, dtypes):
    forms = [{"model": model, "dtype": dtype} for model in ("whole", "split") for dtype in dtypes]
    job = {"task": "embed", "texts": sentences(4, seed=1), "forms": [{"model": "float", "dtype": "fp32"}, *forms]}
    results = answer(job)
    assert [result["error"] for result in results if "error" in result] == []
    expected, *others = (np.array(result["answers"]) for result in results)
    for form, actual in zip(forms, others, strict=True):
        sqnr_db = 10 * np.log10(np.sum(expected**2) / np.sum((expected - actual) ** 2))
        assert LEAST_DB[form["dtype"]] < sqnr_db < 100, form


def test_variants_run_under_node(folder):
    assert_close_to_float(lambda job: transformers_js.in_node(folder / "web", folder, job), LEAST_DB)


def test_variants_run_in_webassembly(folder):
    assert_close_to_float(lambda job: transformers_js.in_chromium(folder / "web", folder, job), LEAST_DB)


def test_four_bits_run_on_webgpu(folder):
    """Chromium's software renderer has no float16."""
    assert_close_to_float(lambda job: transformers_js.in_chromium(folder / "web", folder, job, "webgpu"), ["q4"])
