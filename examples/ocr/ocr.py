"""Prints the text of each page in a folder. It is an ordinary application, and knows nothing of onnxquant.

Usage: ocr.py FOLDER      It needs the package rapidocr-onnxruntime.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from rapidocr_onnxruntime import RapidOCR


def read_pages(folder: Path) -> Iterator[tuple[Path, str]]:
    reader = RapidOCR()
    for page in sorted(folder.glob("*.png")):
        lines, _ = reader(str(page))
        yield page, "\n".join(text for _, text, _ in lines or [])


if __name__ == "__main__":
    for _, found in read_pages(Path(sys.argv[1])):
        print(found)
