"""Runs the variants of a real model in transformers.js, and prints how close their answers are to the float model's.

FLOAT is an export, VARIANTS what `quantize --variants all` made of it, and DATA a text file or a folder of recordings.
It needs Node.js with npm, Chromium, and the Python packages numpy, rapidfuzz and soundfile.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

sys.path.append(str(Path(__file__).parents[1] / "packages"))
import transformers_js

DTYPES = ["q8", "int8", "uint8", "fp16", "q4", "q4f16"]


def inputs_for(task, data, count):
    if task == "transcribe":
        return {"recordings": [soundfile.read(file)[0].round(5).tolist() for file in sorted(data.iterdir())[:count]]}
    lines = [line.split()[:48] for line in data.read_text().splitlines() if len(line.split()) >= 48]
    return {"texts": [" ".join(words) for words in lines[:count]], "new_tokens": 8}


def least_cosine(expected, actual):
    expected, actual = (np.array(side) / np.linalg.norm(side, axis=1, keepdims=True) for side in (expected, actual))
    return f"{(expected * actual).sum(axis=1).min():.4f}"


def word_errors(expected, actual):
    expected, actual = (re.findall(r"[\w']+", " ".join(side).lower()) for side in (expected, actual))
    return f"{Levenshtein.distance(expected, actual)} of {len(expected)}"


def same_tokens(expected, actual):
    pairs = list(zip(expected, actual, strict=True))
    likeliest = np.concatenate([np.equal(want["likeliest"], got["likeliest"]) for want, got in pairs])
    whole = sum(want["continuation"] == got["continuation"] for want, got in pairs)
    return f"{likeliest.mean():.0%}, and {whole} of {len(pairs)}"


SCORES = {"embed": least_cosine, "transcribe": word_errors, "generate": same_tokens}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=SCORES)
    for name in ("float", "variants", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=8, help="texts or recordings")
    parser.add_argument("--devices", nargs="+", choices=["node", "wasm", "webgpu"], default=["node", "wasm"])
    parser.add_argument("--dtypes", nargs="+", default=DTYPES)
    parser.add_argument("--web", type=Path, help="a folder in which the library is installed already")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        models = Path(scratch)
        web = args.web or transformers_js.install(models / "web")
        (models / "float").symlink_to(args.float.resolve())
        (models / "variants").symlink_to(args.variants.resolve())
        job = {"task": args.task, **inputs_for(args.task, args.data, args.count)}

        def answers(device, **form):
            if device == "node":
                return transformers_js.in_node(web, models, {**job, "forms": [form]})[0]
            return transformers_js.in_chromium(web, models, {**job, "forms": [form]}, device, seconds=1200)[0]

        expected = answers(
            "node", model="float", dtype="fp32", subfolder="onnx" if (args.float / "onnx").is_dir() else ""
        )
        if "error" in expected:
            sys.exit(f"The float model does not run: {expected['error']}")
        failed = False
        print(f"| dtype | {' | '.join(args.devices)} |\n" + "| --- " * (len(args.devices) + 1) + "|")
        for dtype in args.dtypes:
            results = [answers(device, model="variants", dtype=dtype) for device in args.devices]
            failed |= any("error" in result for result in results)
            cells = [
                json.dumps(r["error"]) if "error" in r else SCORES[args.task](expected["answers"], r["answers"])
                for r in results
            ]
            print(f"| `{dtype}` | {' | '.join(cells)} |", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
