"""The memory and time of `quantize -p int4 --no-verify` on made-up float16 decoders of a growing depth.

They have random weights, a tied table and the operators of an onnxruntime-genai export. docs/language-models.md has the
results.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from measure import PROGRAM, cost_of, print_table
from onnx import TensorProto, helper

HEAD_SIZE = 64
VOCABULARY = 32000


def write_decoder(folder: Path, layers: int, width: int) -> None:
    """The weights go straight into the sidecar, so that this takes little memory itself."""
    random = np.random.default_rng(0)
    heads, half = width // HEAD_SIZE, TensorProto.FLOAT16
    nodes: list[Any] = []
    weights = [
        onnx.numpy_helper.from_array(np.ones(width, np.float16), "gain"),
        onnx.numpy_helper.from_array(np.array([1]), "ones"),
        onnx.numpy_helper.from_array(np.array(1), "one"),
    ]
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"]),
    ]
    outputs = [helper.make_tensor_value_info("logits", half, ["batch", "tokens", VOCABULARY])]

    def node(op_type: str, *operands: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, operands, [f"t{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def weight(rows: int, columns: int) -> str:
        values = (random.standard_normal((rows, columns), np.float32) / width**0.5).astype(np.float16)
        tensor = TensorProto(name=f"w{len(weights)}", data_type=half, dims=values.shape, data_location="EXTERNAL")
        with (folder / "model.onnx.data").open("ab") as sidecar:
            for key, value in {
                "location": "model.onnx.data",
                "offset": sidecar.tell(),
                "length": values.nbytes,
            }.items():
                tensor.external_data.add(key=key, value=str(value))
            sidecar.write(values.data)
        weights.append(tensor)
        return str(tensor.name)

    def normalized(tensor: str) -> str:
        return node("SimplifiedLayerNormalization", tensor, "gain")

    lengths = node("Cast", node("Sub", node("ReduceSum", "attention_mask", "ones", keepdims=0), "one"), to=6)
    total = node("Cast", node("Gather", node("Shape", "attention_mask"), "one"), to=6)
    table = weight(VOCABULARY, width)
    stream = node("Gather", table, "input_ids")
    for layer in range(layers):
        past, present = (
            [f"{stem}.{layer}.{part}" for part in ("key", "value")] for stem in ("past_key_values", "present")
        )
        inputs += [helper.make_tensor_value_info(name, half, ["batch", heads // 4, "past", HEAD_SIZE]) for name in past]
        outputs += [
            helper.make_tensor_value_info(name, half, ["batch", heads // 4, "total", HEAD_SIZE]) for name in present
        ]
        packed = node("MatMul", normalized(stream), weight(width, width * 3 // 2))
        seen = node(
            "GroupQueryAttention", packed, "", "", *past, lengths, total, num_heads=heads, kv_num_heads=heads // 4
        )
        nodes[-1].domain = "com.microsoft"
        nodes[-1].output.extend(present)
        stream = node("Add", stream, node("MatMul", seen, weight(width, width)))
        entry = normalized(stream)
        gate, up = (node("MatMul", entry, weight(width, width * 11 // 4)) for _ in range(2))
        hidden = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up)
        stream = node("Add", stream, node("MatMul", hidden, weight(width * 11 // 4, width)))
    nodes.append(helper.make_node("MatMul", [normalized(stream), node("Transpose", table)], ["logits"]))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph(nodes, "made_up", inputs, outputs, weights), opset_imports=opsets, ir_version=10
    )
    (folder / "model.onnx").write_bytes(model.SerializeToString())

    vocabulary = {f"w{token}": token for token in range(VOCABULARY)}
    tokenizer = {
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "unk_token": "w0", "vocab": vocabulary},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "text.txt").write_text(" ".join(f"w{token}" for token in random.integers(0, VOCABULARY, 50_000)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 21], help="21 layers make a billion weights")
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--own-text", action="store_true", help="give no --data, so that the model writes its text")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args, flags = parser.parse_known_args()

    def row_of(layers: int) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "source")
            source.mkdir()
            write_decoder(source, layers, args.width)
            data = [] if args.own_text else ["--data", source / "text.txt"]
            cost = cost_of([args.program, "-m", source, "-p", "int4", "--no-verify", "-q", *data, *flags])
            figures = [layers, (source / "model.onnx.data").stat().st_size / 2**20]
            return [f"{figure:.0f}" for figure in (*figures, cost.mib, cost.seconds, cost.cpu_seconds)]

    print_table(["layers", "source MiB", "peak MiB", "seconds", "CPU seconds"], map(row_of, args.layers))


if __name__ == "__main__":
    main()
