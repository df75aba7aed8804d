"""Atomic writes, and HDF5 files that carry a format name and version."""

import csv
import hashlib
import io
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError, WriteError
from umat_surrogate.core.folders import check_folder


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Name the file in any error of the system's, such as a full disk."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            scratch.replace(path)
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_stem(text: str) -> str:
    """A user's text as part of a file's name. Different texts give different stems."""
    if re.fullmatch(r"\w[\w .-]*", text) and len(text.encode()) <= 160:
        return text
    words = "-".join(re.findall(r"\w+", text))[:40]
    return f"{words}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@']", cell) else cell


def write_table(path: Path, columns: Mapping[str, ArrayLike]) -> None:
    """Write a CSV file with one header row, at full precision. Text stays text in a spreadsheet."""
    arrays = map(np.asarray, columns.values())
    cells = [a.tolist() if a.dtype.kind in "biuf" else map(_as_text, a.tolist()) for a in arrays]
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_as_text, columns))
        writer.writerows(zip(*cells, strict=True))


@dataclass(frozen=True)
class FileFormat:
    """One kind of HDF5 file, at the newest version that this release writes."""

    name: str
    version: int

    def check_writable(self, path: Path) -> None:
        """Before a long job: that its file can go there, in place of nothing but its own kind."""
        if path.exists():
            with self.reading(path):
                pass
        check_folder(path.parent)

    @contextmanager
    def writing(self, path: Path) -> Iterator[h5py.File]:
        # Built in memory, because HDF5 can crash the process when the disk is full. These library
        # versions checksum the metadata, so damage is found and not misread.
        image = io.BytesIO()
        with h5py.File(image, "w", libver=("v110", "v110")) as file:
            file.attrs["format"] = f"umat-surrogate {self.name}"
            file.attrs["format_version"] = self.version
            yield file
        with atomic_path(path) as scratch:
            scratch.write_bytes(image.getbuffer())

    @contextmanager
    def reading(self, path: Path) -> Iterator[h5py.File]:
        if not path.is_file():
            raise InputError(f"There is no {self.name} file at {path}.")
        try:
            with h5py.File(path, "r") as file:
                if file.attrs.get("format") != f"umat-surrogate {self.name}":
                    raise InputError(f"{path} is not a umat-surrogate {self.name} file.")
                if (version := file.attrs["format_version"]) > self.version:
                    raise InputError(
                        f"{path} has format version {version}, and this release reads up to "
                        f"{self.version}. Upgrade umat-surrogate."
                    )
                yield file
        except InputError:
            raise
        except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{path} is truncated, damaged or not a {self.name} file: {error}"
            ) from None
