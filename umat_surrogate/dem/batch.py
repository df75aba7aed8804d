"""Many DEM tests over MPI ranks. Each finished test is saved at once, so a kill loses none."""

import copy
import hashlib
import shutil
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.core.files import write_text
from umat_surrogate.core.folders import check_folder
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.data.sequences import Sequence, read_sequences, write_sequences


class Test(NamedTuple):
    name: str
    identity: str  # all that decides the result, so that nothing stale is ever reused
    run: Callable[[Any], Sequence]  # uses up the specimen that it is given


class Job(NamedTuple):
    prepare: Callable[[], Any]  # the specimen, of which each test gets a copy
    tests: list[Test]


def _part(folder: Path, test: Test) -> Path:
    return folder / f"{hashlib.sha256(test.identity.encode()).hexdigest()[:24]}.h5"


def _run_job(job: Job, folder: Path, finished_one: Callable[[], None]) -> None:
    prepared = None
    for test in job.tests:
        part = _part(folder, test)
        if part.exists():
            continue
        try:
            prepared = prepared or job.prepare()
            write_sequences(part, [test.run(copy.deepcopy(prepared))], np.float32)
        except ConvergenceError as error:
            write_text(part.with_suffix(".failed"), f"{test.name}: {error}")
        finished_one()


def run_jobs(jobs: list[Job], output: Path, comm: Any, report: Callable[[int, int], None]) -> None:
    """Write `output`, and call `report(done, total)` on rank 0 along the way.

    Tests that fail are left out of the file, and are then named in a ConvergenceError.
    """
    folder = output.with_suffix(".parts")
    parts = [_part(folder, test) for job in jobs for test in job.tests]

    def show_progress() -> None:
        if comm.rank == 0:
            names = {file.stem for file in folder.iterdir()}
            report(sum(part.stem in names for part in parts), len(parts))

    with failing_together(comm):
        if output.exists():
            raise InputError(f"{output} exists. Name a new output file, or delete it.")
        check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = [j for j in jobs if not all(_part(folder, test).exists() for test in j.tests)]
    with failing_together(comm):
        try:
            # Dealt back and forth, since a recipe often alternates slow and quick specimens.
            seats = [*range(comm.size), *reversed(range(comm.size))]
            for job, seat in zip(unfinished, cycle(seats)):
                if seat == comm.rank:
                    _run_job(job, folder, show_progress)
        finally:
            # A blocking barrier would spin, and take a core from ranks that still have work.
            barrier = comm.Ibarrier()
            while not barrier.Test():
                time.sleep(0.2)
                show_progress()
    with failing_together(comm):
        if comm.rank == 0:
            _merge(parts, folder, output)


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
