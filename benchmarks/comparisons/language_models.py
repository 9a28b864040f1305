"""Size against KL divergence for one language model: `quantize` beside llama.cpp and ONNX's own tools.

Ours and llama.cpp calibrate on the first lines of TEXT, and all are scored on the same tokens from its end.
docs/language-models.md has the results.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
import onnx
import onnxruntime
from huggingface_hub import snapshot_download
from measure import PROGRAM, TIMES, cost_of
from tokenizers import Tokenizer

WINDOW, PROMPT, STEPS = 256, 128, 8
OURS = ["-p int4", "--max-size 75", "--max-size 87", "--max-size 100", "-p w8a32"]
BUILDER = {
    name: [f"algo_config={name}", "shared_embeddings=true"]
    for name in ("rtn", "k_quant", "k_quant_last", "k_quant_mixed")
}
QUANTIZER_BITS = [4, 8]
LLAMA_CPP = ["IQ4_NL --pure", "IQ4_XS", "Q4_K_M", "Q5_K_M", "Q8_0"]


@dataclass
class Row:
    tool: str
    setting: str
    path: Path
    cost: str = ""


def log_softmax(logits: Any) -> Any:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def build(model: str, folder: Path, precision: str, options: list[str]) -> Path:
    if not (folder / "genai_config.json").exists():
        command = [
            sys.executable,
            "-m",
            "onnxruntime_genai.models.builder",
            "-m",
            model,
            "-o",
            str(folder),
            "-e",
            "cpu",
        ]
        command += ["-p", precision, "-c", str(folder.parent / "cache"), "--extra_options", "hf_token=false", *options]
        subprocess.run(command, check=True, capture_output=True)
    return folder


def with_quantizer(source: Path, folder: Path, bits: int) -> Path:
    """Blocks of 32 with zero points and integer compute, like ours. It leaves a tied table in float."""
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    config = nbits.DefaultWeightOnlyQuantConfig(block_size=32, is_symmetric=False, accuracy_level=4, bits=bits)
    quantizer = nbits.MatMulNBitsQuantizer(onnx.load(source / "model.onnx"), bits=bits, algo_config=config)
    quantizer.process()
    folder.mkdir(exist_ok=True)
    onnx.save(quantizer.model.model, folder / "model.onnx")
    return folder


class Runner:
    def __init__(self, folder: Path, head_size: int) -> None:
        self.folder = folder
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        parts = [value for value in self.session.get_inputs() if value.name.startswith("past")]
        self.empty = {value.name: np.zeros((1, value.shape[1], 0, head_size), np.float32) for value in parts}

    def read(self, tokens: Any, cache: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        total = next(iter(cache.values())).shape[2] + len(tokens)
        names = ["logits", *(name.replace("past_key_values", "present") for name in cache)]
        feed = {"input_ids": tokens[None], "attention_mask": np.ones((1, total), np.int64), **cache}
        logits, *parts = self.session.run(names, feed)
        return logits[0], dict(zip(cache, parts, strict=True))

    def mib(self) -> float:
        return sum(file.stat().st_size for file in self.folder.glob("model.onnx*")) / 2**20

    def logits(self, tokens: Any) -> Any:
        return self.read(tokens, self.empty)[0]

    def seconds(self, tokens: Any, prompt: int) -> tuple[float, float]:
        """The time for a prompt, and the best for one of the tokens after it."""
        times, cache = [], self.empty
        for piece in [tokens[:prompt], *tokens[prompt:, None]]:
            start = time.perf_counter()
            cache = self.read(piece, cache)[1]
            times.append(time.perf_counter() - start)
        return times[0], min(times[1:])


def draw(points: list[tuple[str, float, float]], model: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for tool, marker in zip(dict.fromkeys(tool for tool, *_ in points), "oDs^", strict=True):
        sizes, divergences = zip(*sorted((mib, kl) for own, mib, kl in points if own == tool), strict=True)
        axes.plot(sizes, divergences, marker=marker, label=tool)
    axes.set(yscale="log", xlabel="size in MiB", ylabel="KL divergence from float (lower is better)", title=model)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="such as the validation text of WikiText-2")
    parser.add_argument("folder", type=Path, help="for the models; genai's are made only once")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--lines", type=int, default=900, help="to calibrate on")
    parser.add_argument("--windows", type=int, default=4, help=f"to score, of {WINDOW} tokens each")
    parser.add_argument("--other", type=Path, nargs="+", default=[], help="texts of other kinds, for more divergences")
    parser.add_argument("--flags", action="append", help="a run of ours; may be repeated")
    parser.add_argument("--chart", type=Path, help="a PNG file to draw")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()

    source = build(args.model, args.folder / "float", "fp32", [])
    text, calibration = args.text.read_text(encoding="utf-8"), args.folder / "calibration.txt"
    calibration.write_text("".join(text.splitlines(keepends=True)[: args.lines]), encoding="utf-8")
    rows = []
    for at, flags in enumerate(args.flags or OURS):
        folder = args.folder / f"ours{at}"
        command = [args.program, "-m", source, "-o", folder, "--data", calibration, "--report", f"{folder}.json", "-q"]
        rows.append(Row("quantize", f"`{flags}`", folder, str(cost_of([*command, *flags.split()]))))
    checkpoint = Path(snapshot_download(args.model, allow_patterns=["*.json", "*.safetensors"]))
    for setting in LLAMA_CPP:
        path = llama_cpp.quantized(checkpoint, calibration, args.folder / "llama_cpp", setting)
        rows.append(Row("llama.cpp", f"`{setting}`", path))
    for at, (setting, options) in enumerate(BUILDER.items()):
        rows.append(Row("genai's builder", setting, build(args.model, args.folder / f"builder{at}", "int4", options)))
    for bits in QUANTIZER_BITS:
        folder = with_quantizer(source, args.folder / f"quantizer{bits}", bits)
        rows.append(Row("ONNX Runtime's quantizer", f"{bits} bits", folder))

    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    texts = [text, *(path.read_text(encoding="utf-8") for path in args.other)]
    ends = [tokenizer.encode(own, add_special_tokens=False).ids[-args.windows * WINDOW :] for own in texts]
    windows_of_texts = np.array(ends).reshape(len(texts), -1, WINDOW)
    windows = windows_of_texts[0]
    head_size = json.loads((source / "genai_config.json").read_text())["model"]["decoder"]["head_size"]
    reference = Runner(source, head_size)

    def log_probabilities(runner: Runner | llama_cpp.Runner) -> Any:
        """Returns an array for each text."""
        return [log_softmax(np.concatenate([runner.logits(one)[:-1] for one in own])) for own in windows_of_texts]

    expected, timed = log_probabilities(reference), windows[0, : PROMPT + STEPS]
    points = []
    header = ["tool", "setting", "MiB", "KL", *(f"on {path.stem}" for path in args.other), "perplexity", "top-1"]
    print(f"| {' | '.join(header)} | prompt | decoding | cost |\n" + "| --- " * (len(header) + 3) + "|")
    for row in [Row("float", "", source), *rows]:
        runner = Runner(row.path, head_size) if row.path.is_dir() else llama_cpp.Runner(row.path, tokenizer)
        found = log_probabilities(runner)
        kls = [float((np.exp(a) * (a - b)).sum(axis=1).mean()) for a, b in zip(expected, found, strict=True)]
        actual = found[0]
        perplexity = np.exp(-np.take_along_axis(actual, windows[:, 1:].reshape(-1, 1), axis=1).mean())
        agreement = np.mean(actual.argmax(axis=1) == expected[0].argmax(axis=1))
        before, after = np.min(
            [[side.seconds(timed, PROMPT) for side in (reference, runner)] for _ in range(3)], axis=0
        )
        speed = " | ".join(f"{ratio:.1f}{TIMES}" for ratio in before / after)
        figures = f"{runner.mib():.1f} | {' | '.join(f'{kl:.4f}' for kl in kls)} | {perplexity:.2f} | {agreement:.1%}"
        print(f"| {row.tool} | {row.setting} | {figures} | {speed} | {row.cost} |")
        points.append((row.tool, runner.mib(), kls[0]))
    if args.chart:
        draw(points[1:], args.model, args.chart)


if __name__ == "__main__":
    main()
