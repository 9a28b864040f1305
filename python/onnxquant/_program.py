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
        if isinstance(value, bool):
            flags.append(f"--{'' if value != name.startswith('no-') else 'no-'}{name.removeprefix('no-')}")
        elif value is not None:
            items = value if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]
            flags += [
                f"--{name}={os.fsdecode(item) if isinstance(item, (os.PathLike, bytes)) else item}" for item in items
            ]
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


def run(words: Sequence[str], *, model: bytes = b"", reports: bool = True, folder: str | None = None) -> Finished:
    """`model` goes to its standard input, and it runs in `folder`."""
    with tempfile.TemporaryFile() as report:
        ended = subprocess.run(
            [PROGRAM, *words, "--quiet", *([f"--report=/dev/fd/{report.fileno()}"] if reports else [])],
            input=model,
            capture_output=True,
            pass_fds=[report.fileno()],
            cwd=folder,
            check=False,
        )
        text = report.read() if ended.returncode >= 0 else b""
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
