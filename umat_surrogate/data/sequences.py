"""Stress and strain histories, and the HDF5 file that holds them (docs/formats.md)."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import DTypeLike

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import FileFormat

FORMAT = FileFormat("sequences", 1)
MAX_RECORDS = 50_000_000
_COLUMNS = {"strain": (6,), "stress": (6,), "void_ratio": (), "fabric": (6,), "coordination": ()}


@dataclass(frozen=True)
class Sequence:
    """One test on one specimen. The first record is the start, and NaN means not measured."""

    name: str
    packing: str  # tests that share it are never split between training and testing
    strain: Float[np.ndarray, "records 6"]  # logarithmic, tension positive, engineering shear
    stress: Float[np.ndarray, "records 6"]  # effective, kPa, tension positive
    void_ratio: Float[np.ndarray, " records"]
    fabric: Float[np.ndarray, "records 6"]  # the mean of n⊗n over contacts
    coordination: Float[np.ndarray, " records"]  # contacts per grain, rattlers included
    uniformity: float | None = None  # Cu by mass
    about: dict[str, Any] = field(default_factory=dict)  # how it was made, as JSON values

    def __post_init__(self) -> None:
        for column, shape in _COLUMNS.items():
            found, wanted = getattr(self, column).shape, (len(self.strain), *shape)
            if found != wanted:
                raise InputError(f"Sequence {self.name}: {column} has shape {found}, not {wanted}.")

    def __len__(self) -> int:
        return len(self.strain)


def write_sequences(path: Path, sequences: Iterable[Sequence], dtype: DTypeLike = float) -> None:
    sequences = list(sequences)
    if not sequences:
        raise InputError(f"There are no sequences to write to {path}.")
    labels = [
        {"name": s.name, "packing": s.packing, "uniformity": s.uniformity, "about": s.about}
        for s in sequences
    ]
    packed = {"compression": "gzip", "shuffle": True, "fletcher32": True}
    with FORMAT.writing(path) as file:
        text = np.frombuffer(json.dumps(labels).encode(), np.uint8)
        file.create_dataset("labels", data=text, **packed)
        file.create_dataset("lengths", data=[len(s) for s in sequences], **packed)
        for column in _COLUMNS:
            values = np.concatenate([getattr(s, column) for s in sequences], dtype=dtype)
            chunks = (min(len(values), 65536), 1)[: values.ndim]
            file.create_dataset(column, data=values, chunks=chunks, **packed)


def read_sequences(path: Path | str) -> list[Sequence]:
    with FORMAT.reading(Path(path)) as file:
        if len(file["strain"]) > MAX_RECORDS:
            raise InputError(f"{path} is over the limit of {MAX_RECORDS:,} records in one file.")
        labels = json.loads(file["labels"][:].tobytes())
        ends = np.cumsum(file["lengths"][:])
        if len(ends) != len(labels) or ends[-1] != len(file["strain"]):
            raise InputError(f"{path}: the lengths do not match the labels and the records.")
        columns = {c: np.split(file[c][:].astype(float), ends[:-1]) for c in _COLUMNS}
        return [
            Sequence(
                name=label["name"],
                packing=label["packing"],
                uniformity=label.get("uniformity"),
                about=label.get("about", {}),
                **{column: parts[index] for column, parts in columns.items()},
            )
            for index, label in enumerate(labels)
        ]
