"""Runs the examples of the README and the manual, and prints what each of them prints.

An example is a block of shell commands that a block of output follows. They run in --work, which is filled from DATA,
as for accuracy.py. `optimum-cli` must be on the PATH, unless its exports are there already.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from measure import PROGRAM, ROOT
from PIL import Image, ImageDraw, ImageFont

EXAMPLE = re.compile(r"^```sh\n([^`]*)```\n\n```\n", re.MULTILINE)
COPIES = {
    "photos": "imagenet/calibration",
    "recordings": "librispeech/calibration",
    "sentences.tsv": "sst2/calibration.tsv",
    "model.onnx": "zoo/fastestdet/model.onnx",
    "calib.npz": "zoo/fastestdet/calib.npz",
    **{f"zoo/{name}": f"zoo/{name}" for name in ("magika", "mnist", "ultraface_rfb320")},
}
PAGES = {"scans": 24, "test_scans": 10, "new_scans": 10}


def draw_pages(text: str, work: Path) -> None:
    lines = iter(textwrap.wrap(text.encode("ascii", "ignore").decode(), 40))
    for name, count in PAGES.items():
        (work / name).mkdir(exist_ok=True)
        for at in range(count):
            own = "\n".join(next(lines) for _ in range(6))
            page = Image.new("RGB", (800, 400), "white")
            font = ImageFont.load_default(22 + at % 12)
            ImageDraw.Draw(page).multiline_text((20, 20), own, "black", font, spacing=24)
            page.save(work / name / f"{at:02}.png")
            (work / name / f"{at:02}.txt").write_text(own, encoding="utf-8")


def set_up(data: Path, work: Path) -> None:
    for folder, place in {ROOT / "data": work / "data", ROOT / "examples/ocr": work}.items():
        shutil.copytree(folder, place, dirs_exist_ok=True)
    for name, source in COPIES.items():
        if not (work / name).exists():
            (shutil.copytree if (data / source).is_dir() else shutil.copy)(data / source, work / name)
    lines = (data / "wikitext2/valid.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    (work / "text.txt").write_text("".join(lines[:900]), encoding="utf-8")
    draw_pages(" ".join("".join(lines[:200]).replace("<unk>", "").split()), work)


def is_needed(command: str, work: Path) -> bool:
    words = command.split()
    return words[0] == "quantize" or (words[0] == "optimum-cli" and not (work / words[-1]).exists())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pages", type=Path, nargs="*", default=[ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    parser.add_argument("--work", type=Path, default=ROOT / "build/examples")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    set_up(args.data, args.work)
    path = os.pathsep.join([str(args.program.resolve().parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    blocks = [block for page in args.pages for block in EXAMPLE.findall(page.read_text(encoding="utf-8"))]
    for command in dict.fromkeys(line for block in blocks for line in block.splitlines()):
        if is_needed(command, args.work):
            print(f"\n$ {command}", flush=True)
            subprocess.run(command, shell=True, cwd=args.work, env={**os.environ, "PATH": path}, check=True)


if __name__ == "__main__":
    main()
