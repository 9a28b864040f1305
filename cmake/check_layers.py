"""Fail where the includes under src/ go against the order of the folders, or the tests do not mirror them.

docs/architecture.md says what each folder is for.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each area with its subfolders. "." stands for the files that lie directly in the area.
AREAS = {
    "base": ". formatting os json",
    "model": "tensor graph ops shapes passes",
    "data": ". hub tensors synthetic images audio text sources",
    "runtime": "ort . statistics sets applications",
    "quant": "formats targets ranges placement plan lowering emit algorithms blocks .",
    "evaluation": "metrics profiling . tasks sensitivity",
    "search": ". size workloads rescue tuner",
    "report": "charts printing comparison .",
    "commands": "options . batch",
}
# A folder may include only itself, the folders before it in this list, and the public headers.
FOLDERS = [str(Path(area, inner)) for area, inside in AREAS.items() for inner in inside.split()]
# Libraries that one folder hides from the rest.
OWNERS = {
    "onnxruntime": "runtime/ort",
    "hwy": "runtime/statistics",
    "cblas.h": "quant/algorithms",
    "zip.h": "data/tensors",
    "curl": "data/hub",
    "yaml-cpp": "data/hub",
    "oniguruma": "data/text",
    "sndfile": "data/audio",
    "mpg123": "data/audio",
    "soxr": "data/audio",
    "plutovg": "report/charts",
    "reproc": "base/os",
}
# These take seconds to compile, so no header may bring them to other files.
SOURCES_ONLY = ("onnx/", "google/", "Eigen/")
TESTS_OF_THEIR_OWN = {"fuzz", "helpers", "properties"}


def source_faults(file: Path) -> Iterator[str]:
    own = str(file.parent.relative_to("src"))
    if own not in FOLDERS:
        yield f"{file}: add {own}/ to {Path(__file__).name} and to docs/architecture.md"
        return
    text = file.read_text()
    allowed = {"onnxquant", *FOLDERS[: FOLDERS.index(own) + 1]}
    for folder in re.findall(r'^#include "([\w/]+)/', text, re.MULTILINE):
        if folder not in allowed:
            yield f"{file}: {own}/ must not include {folder}/"
    for library, owner in OWNERS.items():
        if own != owner and f"#include <{library}" in text:
            yield f"{file}: only {owner}/ may include {library}"
    for library in SOURCES_ONLY:
        if file.suffix == ".h" and f"#include <{library}" in text and file.name != "weight_noise.h":
            yield f"{file}: a header must not include {library}"


def test_faults(file: Path) -> Iterator[str]:
    folder = str(file.parent.relative_to("tests"))
    if folder not in {*FOLDERS, *TESTS_OF_THEIR_OWN}:
        yield f"{file}: src/ has no folder {folder}/"


def main() -> int:
    found = [fault for file in sorted(Path("src").glob("*/**/*.*")) for fault in source_faults(file)]
    found += [fault for file in sorted(Path("tests").glob("**/*.cpp")) for fault in test_faults(file)]
    for fault in found:
        print(fault, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
