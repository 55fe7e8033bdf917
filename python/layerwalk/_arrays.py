"""Arrays on their way to and from the library."""

import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Path = str | os.PathLike[str]
Samples = Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]]


def to_array(elements: tuple[str, list[int], bytearray]) -> Array:
    dtype, shape, data = elements
    return np.frombuffer(data, dtype).reshape(shape)


@contextmanager
def as_files(samples: Samples) -> Iterator[list[str]]:
    """An .npz file for each sample. numpy.savez would refuse some names, such as "file"."""
    with tempfile.TemporaryDirectory() as folder:
        paths: list[str] = []
        for sample in [samples] if isinstance(samples, Mapping) else samples:
            paths.append(os.path.join(folder, f"{len(paths)}.npz"))
            with zipfile.ZipFile(paths[-1], "w") as archive:
                for name, array in sample.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, np.asarray(array), allow_pickle=False)
        yield paths


@contextmanager
def as_file(array: ArrayLike) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "array.npy")
        np.save(path, np.asarray(array), allow_pickle=False)
        yield path
