"""Lay out a folder that runs on any machine: the installed project, its libraries, and their licences.

Usage: stage.py BUILD_TREE ENVIRONMENT RUNTIME FOLDER
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

Package = dict[str, Any]

# They are compiled into the program, and so bring no library.
COMPILED_IN = {"cli11", "eigen", "font-ttf-dejavu-sans-mono", "nlohmann_json", "unordered_dense", "xxhash"}
# Some packages under a GNU licence only refer to its text. These packages of the environment have it.
GNU_TEXTS = {"GPL-3.0": ("binutils_impl_linux-64", "COPYING3"), "LGPL-2.1": ("libsndfile", "COPYING")}
# The program loads these when it needs them, so ldd does not list them.
ON_DEMAND = ("libduckdb.so", "libopenblas.so.0")


def needed_libraries(program: Path, folder: Path) -> dict[str, str]:
    """The files in `folder`, by the names under which the loader asks for them."""
    listing = subprocess.run(
        ["ldd", program], check=True, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}
    )
    if "not found" in listing.stdout:
        sys.exit(f"error: {program} lacks libraries:\n{listing.stdout}")
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(0x", listing.stdout)}
    return {name: path.name for name, path in found.items() if path.parent == folder}


def original_folder(package: Package) -> Path:
    """Installing writes the environment's path into libraries, which then read settings from there. These have none."""
    folder = Path(package["extracted_package_dir"])
    if not folder.is_dir():
        sys.exit(f"error: the package cache has lost {folder}. Remove build/env, and try again.")
    return folder


def copy_licences(package: Package, folder: Path) -> None:
    source = original_folder(package)
    found = [path for path in (source / "info/licenses", source / "share/licenses") if path.is_dir()]
    if not found:
        sys.exit(f"error: the package {package['name']} has no licence file.")
    for path in found:
        shutil.copytree(path, folder / package["name"], dirs_exist_ok=True)


def add_gnu_text(package: Package, packages: list[Package], folder: Path) -> None:
    if any(b"TERMS AND CONDITIONS" in file.read_bytes() for file in folder.rglob("*") if file.is_file()):
        return
    for licence, (holder, name) in GNU_TEXTS.items():
        if package["license"].startswith(licence):
            (source,) = (other for other in packages if other["name"] == holder)
            shutil.copy(original_folder(source) / "info/licenses" / name, folder / f"{licence}.txt")


def add_runtime(wheel: Path, folder: Path) -> str:
    """Copies the library and the licences of ONNX Runtime's unpacked wheel. Returns its line of the package list."""
    (library,) = wheel.glob("onnxruntime/capi/libonnxruntime.so.*")
    shutil.copy(library, folder / "lib/onnxquant")
    licences = folder / "share/licenses/onnxruntime"
    licences.mkdir()
    for name in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copy(wheel / "onnxruntime" / name, licences)
    return f"\nSo is the library of this wheel from PyPI:\n\nonnxruntime {library.name.split('.so.')[1]}: MIT"


def stage(tree: Path, environment: Path, runtime: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["cmake", "--install", tree, "--prefix", folder, "--strip"], check=True, stdout=subprocess.DEVNULL)
    packages = [json.loads(file.read_text()) for file in sorted(environment.glob("conda-meta/*.json"))]
    owners = {file: package for package in packages for file in package["files"]}
    used = {package["name"]: package for package in packages if package["name"] in COMPILED_IN}

    # A wheel cannot hold links, so each library gets the one name that it is loaded by.
    libraries = folder / "lib/onnxquant"
    needed = needed_libraries(folder / "bin/quantize", libraries)
    for name in ON_DEMAND:
        needed |= {name: (libraries / name).resolve().name} | needed_libraries(libraries / name, libraries)
    shutil.rmtree(libraries)
    libraries.mkdir()
    for name, file in needed.items():
        package = owners[f"lib/{file}"]
        shutil.copy(original_folder(package) / "lib" / file, libraries / name)
        used[package["name"]] = package

    licences = folder / "share/licenses"
    lines = ["These conda-forge packages are included unchanged. Each one's recipe names its source.\n"]
    for name, package in sorted(used.items()):
        copy_licences(package, licences)
        add_gnu_text(package, packages, licences / name)
        lines.append(f"{name} {package['version']} {package['build']}: {package['license']}")
    lines.append(add_runtime(runtime, folder))
    (licences / "PACKAGES.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    stage(*(Path(argument).resolve() for argument in sys.argv[1:5]))
