"""Checkpoints that any number of ranks can resume (docs/formats.md).

Each rank writes its own cells, under their numbers in the original mesh. The index is replaced
last, so a kill at any moment leaves a whole checkpoint.
"""

import json
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import FileFormat
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.fem.terms.term import CellArrays

INDEX, PIECE = FileFormat("checkpoint", 2), FileFormat("checkpoint piece", 1)
_OURS = re.compile(r"([0-9a-f]{8}-\d+|\.[0-9a-f]{32})\.h5")  # pieces, and scratch files


class Table(NamedTuple):
    cells: Int[np.ndarray, " cells"]  # their numbers in the original mesh
    arrays: CellArrays


def _fill(table: Table, group: Any) -> None:
    _, mine, theirs = np.intersect1d(table.cells, group["cells"][:], return_indices=True)
    for key in group.keys() - {"cells"}:
        if key not in table.arrays:
            table.arrays[key] = np.empty((len(table.cells), *group[key].shape[1:]))
        if len(mine):
            table.arrays[key][mine] = group[key][:][theirs]


class Checkpoint:
    def __init__(self, folder: Path, comm: Any, identity: Callable[[int], dict[str, str]]) -> None:
        """For a format version, `identity` gives a digest of each thing that must not change."""
        self.folder, self.comm = folder, comm
        self._identities = {version: identity(version) for version in range(1, INDEX.version + 1)}
        self.identity = self._identities[INDEX.version]
        self.index = folder / "index.h5"

    def exists(self) -> bool:
        return self.comm.bcast(self.index.exists())

    def save(self, summary: dict[str, Any], tables: dict[str, Table]) -> None:
        prefix = self.comm.bcast(uuid.uuid4().hex[:8])
        pieces = [f"{prefix}-{rank}.h5" for rank in range(self.comm.size)]
        with (
            failing_together(self.comm),
            PIECE.writing(self.folder / pieces[self.comm.rank]) as file,
        ):
            for group, table in tables.items():
                for name, values in {"cells": table.cells, **table.arrays}.items():
                    file.create_dataset(f"{group}/{name}", data=values, fletcher32=values.size > 0)
        with failing_together(self.comm):
            if self.comm.rank == 0:
                contents = {"identity": self.identity, "pieces": pieces, "summary": summary}
                with INDEX.writing(self.index) as file:
                    file.attrs["contents"] = np.bytes_(json.dumps(contents))
                self._delete_all_but(self.index.name, *pieces)

    def load(self, tables: dict[str, Table]) -> tuple[int, dict[str, Any]]:
        """Fill the arrays of each table for its cells. Returns the version and the summary."""
        with failing_together(self.comm):
            with INDEX.reading(self.index) as file:
                version, contents = file.attrs["format_version"], json.loads(file.attrs["contents"])
            for what, digest in self._identities[version].items():
                if contents["identity"][what] != digest:
                    raise InputError(
                        f"{self.folder} holds an unfinished run with another {what}. Write to "
                        "another folder, or add --fresh to discard that run."
                    )
            for name in contents["pieces"]:
                with PIECE.reading(self.folder / Path(name).name) as file:
                    for group, table in tables.items():
                        _fill(table, file[group])
        return version, contents["summary"]

    def discard(self) -> None:
        with failing_together(self.comm):
            if self.comm.rank == 0 and self.folder.exists():
                self.index.unlink(missing_ok=True)
                self._delete_all_but()
                if not any(self.folder.iterdir()):
                    self.folder.rmdir()

    def _delete_all_but(self, *names: str) -> None:
        for path in self.folder.iterdir():
            if _OURS.fullmatch(path.name) and path.name not in names:
                path.unlink()
