"""A run's results folder: held by one run at a time, with a list of the files that it wrote."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import writing_to
from umat_surrogate.core.parallel import failing_together

LIST_NAME = ".solve-files"
FORMAT = {"format": "umat-surrogate results list", "format_version": 1}
# A run would write over these, whoever put them there.
RESULTS = ("history.csv", "history.png", "shear_strain.png", "fields.pvd", "paths.h5")


class Folder:
    """Within `held`, call `start` or `resume`, and then `claim` each file before writing it.

    The list has a JSON header with the case's identity, and then a file's name on each line.
    """

    def __init__(self, path: Path, comm: Any, identity: dict[str, str]) -> None:
        self.path, self.comm, self.identity = path, comm, identity
        self._list: TextIO  # on rank 0
        self._claimed: set[str] = set()

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system frees the lock if its holder is killed."""
        with ExitStack() as stack:
            with failing_together(self.comm):
                if self.comm.rank == 0:
                    self._list = stack.enter_context(self._locked())
            yield

    @contextmanager
    def _locked(self) -> Iterator[TextIO]:
        path = self.path / LIST_NAME
        with writing_to(path):
            self.path.mkdir(parents=True, exist_ok=True)
            file = path.open("a+", buffering=1, encoding="utf-8")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another run is writing to {self.path}. Wait for it, or use another folder."
                ) from None
            yield file

    def _read(self) -> tuple[dict[str, str] | None, list[str]]:
        """The identity of the case that the list is for, and its files."""
        self._list.seek(0)
        try:
            header, *names = self._list.read().splitlines()
            return json.loads(header)["identity"], names
        except (ValueError, KeyError, TypeError):  # empty, or cut short by a kill
            return None, []

    def _begin_list(self) -> None:
        with writing_to(self.path / LIST_NAME):
            self._list.truncate(0)
            self._list.write(json.dumps(FORMAT | {"identity": self.identity}) + "\n")

    def start(self, fresh: bool) -> None:
        """Delete the last run's files, so that none can pass for this one's."""
        with failing_together(self.comm):
            if self.comm.rank > 0:
                return
            owner, names = self._read()
            in_the_way = [name for name in RESULTS if (self.path / name).exists()]
            if owner == self.identity:
                in_the_way = [name for name in in_the_way if name not in names]
            if in_the_way and not fresh:
                raise InputError(
                    f"{self.path} holds {in_the_way[0]}, which is not a result of this case. Write "
                    "to another folder, or add --fresh to replace it."
                )
            for name in {*names, *in_the_way}:
                if (self.path / name).parent in (self.path, self.path / "fields"):
                    (self.path / name).unlink(missing_ok=True)
            self._begin_list()

    def resume(self) -> None:
        """Keep the files, which the checkpoint has shown to be this case's."""
        with failing_together(self.comm):
            if self.comm.rank == 0 and self._read()[0] != self.identity:
                self._begin_list()

    def claim(self, *names: str) -> None:
        """Call it on every rank, with the same names."""
        if new := [name for name in names if name not in self._claimed]:
            self._claimed.update(new)
            with failing_together(self.comm), writing_to(self.path / LIST_NAME):
                if self.comm.rank == 0:
                    self._list.write("".join(f"{name}\n" for name in new))
