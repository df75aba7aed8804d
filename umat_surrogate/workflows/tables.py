"""`us.solve` and `us.element_test`: the commands as Python calls that return tables."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from umat_surrogate.cases.schema import Case
from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.core.folders import check_folder
from umat_surrogate.core.launch import launched_rank, require, run_mpi_job, world
from umat_surrogate.core.settings import S, parse_settings, read_settings
from umat_surrogate.element.cyclic_series import Series
from umat_surrogate.element.laboratory import ElementTest, table

Source = str | os.PathLike | Mapping[str, Any]


@dataclass(frozen=True)
class Result:
    history: pd.DataFrame  # as history.csv
    collapsed: bool  # whether a stage with `until_collapse` found a collapse
    summary: str  # as the command prints it


def _settings(kind: type[S], source: Source, name: str) -> S:
    """In a dict, relative paths start from the working folder."""
    if isinstance(source, Mapping):
        return parse_settings(kind, source, name, Path())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} must be a path or a dict, not {type(source).__name__}.")
    return read_settings(kind, Path(source))


def solve(
    case: Source, out: str | os.PathLike | None = None, ranks: int = 1, fresh: bool = False
) -> Result:
    """Solve or resume a case, given as a file or as a dict with the same keys.

    `out` is the results folder. Without it, nothing is kept but what is returned. In a script that
    mpiexec started, call it on every rank, and it uses them all.
    """
    require("dolfinx", "fenics-dolfinx")
    settings = _settings(Case, case, "The case")
    if not (hasattr(ranks, "__index__") and ranks >= 1):
        raise InputError(f"ranks must be a whole number, and at least 1. It is {ranks!r}.")
    if out is not None:
        check_folder(Path(out))
    with tempfile.TemporaryDirectory() as scratch:
        folder, is_kept = Path(scratch if out is None else out), out is not None
        if ranks > 1 and launched_rank() is None:
            keys = settings.model_dump(mode="json", exclude_unset=True)
            job = {"case": keys, "folder": str(folder), "fresh": fresh, "is_kept": is_kept}
            job_file = Path(scratch) / "job.json"
            job_file.write_text(json.dumps(job), "utf-8")
            run_mpi_job(ranks, [str(job_file)], "umat_surrogate.workflows.solve")
            history, collapsed, summary = json.loads(job_file.read_text("utf-8"))
        else:
            comm = world()
            from umat_surrogate.workflows.solve import solve_case

            if len(set(comm.allgather(settings.model_dump_json()))) > 1:
                raise InputError("Under mpiexec, every rank must solve the same case.")
            history, collapsed, summary = solve_case(
                settings, comm.bcast(folder), comm, lambda *_: None, fresh, is_kept
            )
    return Result(pd.DataFrame(history), collapsed, summary)


def element_test(test: Source) -> pd.DataFrame:
    """The table of `element`, for a test file or a dict with the same keys.

    If the specimen cannot carry a stress, the error's `table` has the records up to there.
    """
    settings = _settings(ElementTest, test, "The test")
    material = settings.law.material()
    if isinstance(settings.test, Series):
        return pd.DataFrame(settings.test.run(material, settings.start(material)))
    history = settings.run(material)
    records = pd.DataFrame(table(material, history) | settings.readings(history))
    if history.failure:
        error = ConvergenceError(
            f"The test stopped after record {len(records) - 1}: {history.failure}."
        )
        error.table = records  # type: ignore[attr-defined]
        raise error
    return records
