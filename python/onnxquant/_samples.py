"""Hand samples to the program. It reads them several times, so they go to files, one at a time."""

from __future__ import annotations

import itertools
import os
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

from onnxquant._program import Error, FilePath, QuantizationWarning

DEFAULT_SAMPLES = 256
CHECK_SAMPLES = 32


@runtime_checkable
class DataReader(Protocol):
    """Such as ONNX Runtime's CalibrationDataReader."""

    def get_next(self) -> Mapping[str, Any] | None: ...


Data = FilePath | DataReader | Mapping[str, Any] | Iterable[Any]


def write_array(file: IO[bytes], value: object, where: str) -> None:
    import numpy as np

    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.hasobject:
        if not all(isinstance(item, (str, bytes)) for item in array.flat):
            raise Error(f"{where} is no array of numbers or strings. A sample is a dict of arrays, by input.", 2)
        array = np.array(array.tolist())
    np.save(file, array, allow_pickle=False)


def write_sample(sample: object, stem: Path, where: str) -> Path:
    if not isinstance(sample, Mapping):
        with stem.with_suffix(".npy").open("wb") as file:
            write_array(file, sample, where)
        return stem.with_suffix(".npy")
    # numpy.savez would take an input named "file" for its own argument.
    with zipfile.ZipFile(stem.with_suffix(".npz"), "w") as archive:
        for name, value in sample.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, value, f"'{name}' of {where}")
    return stem.with_suffix(".npz")


def is_sample(given: object) -> bool:
    """A reader ends with None, or with an empty feed."""
    return given is not None and not (isinstance(given, Mapping) and not given)


def samples_of(data: DataReader | Iterable[Any], most: int | None) -> Iterator[Any]:
    if isinstance(data, DataReader):
        return itertools.takewhile(is_sample, (data.get_next() for _ in itertools.count()))
    if isinstance(data, Sequence) and most and len(data) > most:
        return (data[at * len(data) // most] for at in range(most))
    return iter(data)


def store(data: Data, place: Path, wanted: int | None, *, takes_all: bool = False) -> FilePath:
    """What to pass as --data or --eval-data. `wanted` is the value of --samples."""
    if isinstance(data, (str, os.PathLike)):
        return data
    if isinstance(data, Mapping) or hasattr(data, "__array__"):
        return write_sample(data, place, place.name)
    # The program explains a value that is no count.
    most = None if takes_all else (int(str(wanted)) if str(wanted).isdecimal() else DEFAULT_SAMPLES) + CHECK_SAMPLES
    samples = samples_of(data, most)
    place.mkdir()
    count = 0
    for count, sample in enumerate(itertools.islice(samples, most), 1):
        write_sample(sample, place / f"{count - 1:04}", f"sample {count - 1} of {place.name}")
    if count == 0:
        raise Error(f"{place.name} gave no sample. A reader that has been used must be rewound.", 2)
    if wanted is None and count == most and next(samples, None) is not None:
        warnings.warn(f"Only the first {most} samples were read. See `samples`.", QuantizationWarning, stacklevel=3)
    return place
