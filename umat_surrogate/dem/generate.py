"""Running a recipe over MPI ranks. Each finished test is saved at once, so a kill loses none."""

import copy
import hashlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.core.files import write_text
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.data.sequences import read_sequences, write_sequences
from umat_surrogate.dem.recipe import Packing, Recipe


def _part(folder: Path, packing: Packing, test: str) -> Path:
    """Named after all that decides the result, so that an edited recipe reuses nothing stale."""
    group = packing.group
    identity = (packing.name, test, packing.contact, group.grains, packing.conditions)
    digest = hashlib.sha256(repr((identity, group.tests[test])).encode()).hexdigest()
    return folder / f"{digest[:24]}.h5"


def _run_packing(packing: Packing, folder: Path, finished_one: Callable[[], None]) -> None:
    prepared = None
    for test in packing.group.tests:
        part = _part(folder, packing, test)
        if part.exists():
            continue
        try:
            prepared = prepared or packing.prepare()
            write_sequences(part, [packing.run(copy.deepcopy(prepared), test)], np.float32)
        except ConvergenceError as error:
            write_text(part.with_suffix(".failed"), f"{packing.name}.{test}: {error}")
        finished_one()


def generate(recipe: Recipe, comm: Any, report: Callable[[int, int], None]) -> None:
    """Write `recipe.output`, and call `report(done, total)` on rank 0 along the way.

    Tests that fail are left out of the file, and are then named in a ConvergenceError.
    """
    folder = recipe.output.with_suffix(".parts")
    packings = recipe.packings()
    parts = [_part(folder, packing, test) for packing in packings for test in packing.group.tests]

    def show_progress() -> None:
        if comm.rank == 0:
            names = {file.stem for file in folder.iterdir()}
            report(sum(part.stem in names for part in parts), len(parts))

    with failing_together(comm):
        if recipe.output.exists():
            raise InputError(f"{recipe.output} exists. Name a new output file, or delete it.")
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = [
            packing
            for packing in packings
            if not all(_part(folder, packing, test).exists() for test in packing.group.tests)
        ]
    with failing_together(comm):
        try:
            for packing in unfinished[comm.rank :: comm.size]:
                _run_packing(packing, folder, show_progress)
        finally:
            # A blocking barrier would spin, and take a core from ranks that still have work.
            barrier = comm.Ibarrier()
            while not barrier.Test():
                time.sleep(0.2)
                show_progress()
    with failing_together(comm):
        if comm.rank == 0:
            _merge(parts, folder, recipe.output)


def _merge(parts: list[Path], folder: Path, output: Path) -> None:
    done = [read_sequences(part)[0] for part in parts if part.exists()]
    failed = [p.with_suffix(".failed").read_text("utf-8") for p in parts if not p.exists()]
    if done:
        write_sequences(output, done, np.float32)
    shutil.rmtree(folder)
    if failed:
        kept = f"The other {len(done)} are in {output}." if done else "Nothing was written."
        heading = f"{len(failed)} of {len(parts)} tests failed. {kept}"
        raise ConvergenceError("\n  ".join([heading, *failed]))
