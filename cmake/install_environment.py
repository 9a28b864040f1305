"""Install an environment.yml with py-rattler, for machines without micromamba, mamba or conda.

Usage: install_environment.py FILE PREFIX
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler
import yaml


async def install(file: Path, prefix: Path) -> None:
    wanted = yaml.safe_load(file.read_text())
    specs = [rattler.MatchSpec(text, strict=False) for text in wanted["dependencies"]]
    records = await rattler.solve(wanted["channels"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
    # Rattler's worker threads can crash an interpreter that shuts down in order.
    os._exit(0)
