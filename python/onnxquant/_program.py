"""Call the program, and turn what it says into values and exceptions."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).parent / "_bundle/bin/quantize"

Report = dict[str, Any]
FilePath = str | os.PathLike[str]


class Error(Exception):
    """`status` is the command's exit status, or minus the signal that ended it. `report` is there if one was made."""

    def __init__(self, message: str, status: int = 1, report: Report | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.report = report


class QuantizationWarning(UserWarning):
    """What the command would print as a warning."""


def flags_of(options: Mapping[str, object]) -> list[str]:
    flags = []
    for key, value in options.items():
        name = key.replace("_", "-")
        if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
            value = value.item()  # A NumPy scalar.
        if isinstance(value, bool):
            flags.append(f"--{'' if value != name.startswith('no-') else 'no-'}{name.removeprefix('no-')}")
        elif value is not None:
            items = value if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]
            texts = [os.fsdecode(item) if isinstance(item, (os.PathLike, bytes)) else item for item in items]
            # A lone comma is the empty list, which overrides a config's list.
            flags += [f"--{name}={text}" for text in texts or [","]]
    return flags


@dataclass
class Finished:
    status: int
    output: bytes
    messages: str
    report: Report | None

    def texts(self, level: str) -> list[str]:
        found = re.findall(rf"^{level}: (.*(?:\n {{7}}.*)*)", self.messages, re.MULTILINE)
        return [re.sub(r"\n +", " ", text) for text in found]

    def warn(self) -> None:
        """On behalf of the caller's caller."""
        for text in self.texts("warning"):
            warnings.warn(text, QuantizationWarning, stacklevel=3)

    def error(self) -> Error:
        texts = self.texts("error") or [f"quantize ended with status {self.status}. {self.messages}".strip()]
        return Error(texts[-1], self.status, self.report)


def file_number(path: FilePath) -> int | None:
    return Path(path).stat().st_ino if Path(path).is_file() else None


def run(
    words: Sequence[str], *, model: bytes = b"", report: FilePath | None = None, folder: str | None = None
) -> Finished:
    """`model` goes to its standard input, and it runs in `folder`. The report is kept where `report` is given."""
    with tempfile.TemporaryFile() as scratch:
        place = f"/dev/fd/{scratch.fileno()}" if report is None else report
        earlier = file_number(place)
        ended = subprocess.run(
            [PROGRAM, *words, "--quiet", *([] if words[0] == "calibrate" else flags_of({"report": place}))],
            input=model,
            capture_output=True,
            pass_fds=[scratch.fileno()],
            cwd=folder,
            check=False,
        )
        # A file is written by renaming, so one that kept its number is an earlier run's.
        is_new = report is None or file_number(report) not in (None, earlier)
        text = Path(place).read_bytes() if is_new and ended.returncode >= 0 else b""
    return Finished(ended.returncode, ended.stdout, ended.stderr.decode(errors="replace"), json.loads(text or b"null"))


def write_file(path: FilePath, text: str) -> None:
    """Under a temporary name first, as the program does."""
    place = Path(path)
    place.parent.mkdir(parents=True, exist_ok=True)
    temporary = place.with_name(f".{place.name}.{os.urandom(4).hex()}.tmp")
    try:
        temporary.write_text(text, encoding="utf-8")
        temporary.replace(place)
    finally:
        temporary.unlink(missing_ok=True)
