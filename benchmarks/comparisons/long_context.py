"""What `--kv-cache int8` costs and gains at a long context, in onnxruntime-genai on one thread.

docs/language-models.md has the results.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai
from language_models import log_softmax
from measure import PROGRAM, cost_of, print_table
from tokenizers import Tokenizer

PIECE = 256


class Reader:
    """Reads a prompt, and then one token at a time."""

    def __init__(self, folder: Path, prompt: list[int], steps: int) -> None:
        config = onnxruntime_genai.Config(str(folder))
        config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}))
        self.model = onnxruntime_genai.Model(config)
        settings = onnxruntime_genai.GeneratorParams(self.model)
        settings.set_search_options(max_length=len(prompt) + steps + 1)
        self.generator = onnxruntime_genai.Generator(self.model, settings)
        start = time.perf_counter()
        for first in range(0, len(prompt), PIECE):
            self.generator.append_tokens(prompt[first : first + PIECE])
        self.prompt_seconds = time.perf_counter() - start
        self.step_seconds: list[float] = []
        self.logits: list[Any] = []

    def step(self, token: int) -> None:
        start = time.perf_counter()
        self.generator.append_tokens([token])
        self.logits.append(np.array(self.generator.get_logits()).ravel())
        self.step_seconds.append(time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a float export of genai's builder")
    parser.add_argument("text", type=Path, help="its first lines calibrate, and its end is read")
    parser.add_argument("--lines", type=int, default=900)
    parser.add_argument("--context", type=int, default=2048)
    parser.add_argument("--steps", type=int, default=256, help="the tokens after the context, which are scored")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args, flags = parser.parse_known_args()

    text = args.text.read_text(encoding="utf-8")
    tokens = Tokenizer.from_file(str(args.source / "tokenizer.json")).encode(text, add_special_tokens=False).ids
    prompt, steps = tokens[-args.context - args.steps : -args.steps], tokens[-args.steps :]
    readers = {"float": Reader(args.source, prompt, args.steps)}
    with tempfile.TemporaryDirectory() as scratch:
        calibration = Path(scratch, "calibration.txt")
        calibration.write_text("".join(text.splitlines(keepends=True)[: args.lines]), encoding="utf-8")
        for name, own in {"float cache": [], "int8 cache": ["--kv-cache", "int8"]}.items():
            folder = Path(scratch, name)
            cost_of([args.program, "-m", args.source, "-o", folder, "--data", calibration, "--no-verify", *flags, *own])
            readers[name] = Reader(folder, prompt, args.steps)
        # The models take turns, so that a busy machine slows all alike.
        for token in steps:
            for reader in readers.values():
                reader.step(token)

    expected = log_softmax(np.stack(readers["float"].logits))
    rows = []
    for name, reader in readers.items():
        kl = (np.exp(expected) * (expected - log_softmax(np.stack(reader.logits)))).sum(axis=1).mean()
        rows.append([name, f"{kl:.4f}", f"{reader.prompt_seconds:.1f}", f"{np.median(reader.step_seconds) * 1e3:.1f}"])
    print_table(["model", "KL", "prompt in s", "one token in ms"], rows)


if __name__ == "__main__":
    main()
