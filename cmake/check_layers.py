"""Fail where a folder under src/ includes one that is not below it. docs/architecture.md explains the layers."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = (
    ("onnxquant",),  # the public headers
    ("support",),
    ("tensor",),
    ("graph",),
    ("ops", "shapes", "runtime", "images", "text", "hub", "printing", "charts"),
    ("datasets",),
    ("passes", "statistics"),
    ("lowering",),
    ("quant",),
    ("algorithms",),
    ("analysis",),
    ("debugging", "tuning"),
    ("pipeline",),
    ("batch",),
)
LEVELS = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}
# Libraries that one folder hides from the rest.
OWNERS = {
    "onnxruntime": "runtime",
    "hwy": "statistics",
    "zip.h": "datasets",
    "curl": "hub",
    "pcre2": "text",
    "plutovg": "charts",
}


def faults(file: Path, own: str) -> Iterator[str]:
    text = file.read_text()
    for folder in re.findall(r'^#include "(\w+)/', text, re.MULTILINE):
        if folder != own and LEVELS[folder] >= LEVELS[own]:
            yield f"{file}: {own}/ must not include {folder}/"
    for library, owner in OWNERS.items():
        if own != owner and f"#include <{library}" in text:
            yield f"{file}: only {owner}/ may include {library}"


def main() -> int:
    found = [fault for file in sorted(Path("src").glob("*/*.*")) for fault in faults(file, file.parent.name)]
    for fault in found:
        print(fault, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
