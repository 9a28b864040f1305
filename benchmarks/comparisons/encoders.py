"""The speed and accuracy of transformer encoders, beside the best that ONNX Runtime's own tools make of them.

Each EXPORT is a folder from `optimum-cli export onnx`, for text, images or speech. DATA has wikitext2/, imagenet/ and
librispeech/. The peer is dynamic quantization, with and without ONNX Runtime's transformer optimizer before it; the
faster of the two is shown.
"""

from __future__ import annotations

import argparse
import json
import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import soundfile
import transformers
from measure import PROGRAM, TIMES, print_table, report_of
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from peers import Feed
from PIL import Image
from runner import Runner

UNSEEN = 4
ROUNDS = 7
TEXT_LENGTHS = (16, 128, 384)
OPTIMIZER_TYPES = {"vit": "vit", "whisper": "bart"}


def text_case(export: Path, data: Path, scratch: Path) -> tuple[Path, dict[str, list[Feed]]]:
    words = (data / "wikitext2/valid.txt").read_text().split()
    seen = scratch / "text.txt"
    seen.write_text("\n".join(" ".join(words[400 * at :][: 10 + 8 * at]) for at in range(48)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(export)
    texts = [" ".join(words[-600 * (at + 1) :][:600]) for at in range(UNSEEN)]
    settings = {"return_tensors": "np", "truncation": True, "return_token_type_ids": True}
    return seen, {
        f"{length} tokens": [dict(tokenizer(text, max_length=length, **settings)) for text in texts]
        for length in TEXT_LENGTHS
    }


def case_of(export: Path, input_name: str, data: Path, scratch: Path) -> tuple[Path, dict[str, list[Feed]]]:
    """Returns the calibration data, and unseen feeds for each size of input."""
    if input_name == "input_ids":
        return text_case(export, data, scratch)
    folder = data / ("imagenet" if input_name == "pixel_values" else "librispeech")
    files = sorted((folder / "evaluation").iterdir())[:UNSEEN]
    if input_name == "pixel_values":
        processor = transformers.AutoImageProcessor.from_pretrained(export)
        feeds = [processor(Image.open(file).convert("RGB"), return_tensors="np") for file in files]
    else:
        processor = transformers.AutoFeatureExtractor.from_pretrained(export)
        feeds = [processor(soundfile.read(file)[0], sampling_rate=16000, return_tensors="np") for file in files]
    return folder / "calibration", {"": [{input_name: feed[input_name].astype(np.float32)} for feed in feeds]}


def make_peers(source: Path, config: dict[str, Any], scratch: Path) -> list[Path]:
    heads = config.get("num_attention_heads") or config["encoder_attention_heads"]
    sizes = {"num_heads": heads, "hidden_size": config.get("hidden_size") or config["d_model"]}
    fused = scratch / "fused.onnx"
    kind = OPTIMIZER_TYPES.get(config["model_type"], "bert")
    optimize_model(str(source), kind, opt_level=0, **sizes).save_model_to_file(str(fused))
    peers = [scratch / "peer.onnx", scratch / "fused_peer.onnx"]
    for model, peer in zip((source, fused), peers, strict=True):
        # Its integer convolution for dynamic ranges is far slower than the float one.
        quantize_dynamic(
            model,
            peer,
            op_types_to_quantize=["Attention", "EmbedLayerNormalization", "Gather", "MatMul"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    return peers


def scores_of(runners: list[Runner], feeds: list[Feed]) -> list[tuple[float, float]]:
    """The speed-up and the first output's SQNR of each model after the first."""
    names = [value.name for value in runners[0].session.get_inputs()]
    feeds = [{name: feed[name] for name in names} for feed in feeds]
    expected, *others = (np.concatenate([runner.first_output(feed).ravel() for feed in feeds]) for runner in runners)
    times = np.array([[runner.seconds(feeds[0]) for runner in runners] for _ in range(ROUNDS)])
    speeds = np.median(times[:, :1] / times[:, 1:], axis=0)
    return [
        (float(speed), float(10 * np.log10(np.sum(expected**2) / np.sum((expected - actual) ** 2))))
        for speed, actual in zip(speeds, others, strict=True)
    ]


def rows_of(export: Path, args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    source = export / ("encoder_model.onnx" if (export / "encoder_model.onnx").exists() else "model.onnx")
    reference = Runner(source)
    seen, unseen = case_of(export, reference.session.get_inputs()[0].name, args.data, scratch)
    ours = scratch / "ours.onnx"
    report, cost = report_of([args.program, "-m", source, "-o", ours, "--data", seen, "--target", args.target])
    cleaned_up = report["latency_ms"]["before"] / report["latency_ms"]["cleaned_up"]
    peers = make_peers(source, json.loads((export / "config.json").read_text()), scratch)
    runners = [reference, *map(Runner, [ours, *peers])]
    rows: list[list[str]] = []
    for size, feeds in unseen.items():
        own, *of_peers = scores_of(runners, feeds)
        cells = [f"{speed:.2f}{TIMES}, {sqnr:.1f} dB" for speed, sqnr in (own, max(of_peers))]
        of_run = ["", ""] if rows else [f"{cleaned_up:.2f}{TIMES}", str(cost)]
        rows.append([", ".join(filter(None, [export.name, size])), *cells, *of_run])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("exports", type=Path, nargs="+")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for export in args.exports for row in rows_of(export, args, Path(scratch)))
        print_table(["model", "ours", "ONNX Runtime's tools", "clean-up alone", "our CPU time and memory"], rows)


if __name__ == "__main__":
    main()
