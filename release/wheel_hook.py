"""Put the program and its libraries into the wheel. `./dev` installs the compiler, and builds them."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("bin", "lib/onnxquant", "libexec/onnxquant", "share/licenses")


def oldest_glibc(folder: Path) -> int:
    """The minor version that the binaries ask for."""
    binaries = [file for part in PARTS[:3] for file in (folder / part).iterdir()]
    return max(int(minor) for file in binaries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", file.read_bytes()))


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("onnxquant cannot be installed with --editable, since it holds a compiled program.")
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise RuntimeError("The wheel is for Linux on x86-64. docs/install.md shows how to build with CMake.")
        root = Path(self.root)
        # pip's isolation must not reach the build's own Python. Without conda, ./dev needs the pip of this one.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", root / "dev", "stage"], check=True, env=environment)

        stage = root / "build/stage"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_{oldest_glibc(stage)}_x86_64"
        build_data["force_include"].update({str(stage / part): f"onnxquant/_bundle/{part}" for part in PARTS})
