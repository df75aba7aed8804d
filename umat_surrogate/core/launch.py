"""Starting this program on several MPI ranks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from umat_surrogate.core.errors import InputError

# Open MPI and MPICH, then Slurm's own launchers.
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
# Starting MPI in this process adds variables that would mislead a job launched from it.
_FIRST_ENVIRONMENT = dict(os.environ)


def launched_rank() -> int | None:
    """This process's rank if a launcher started it. Asking does not start MPI."""
    return next(
        (int(_FIRST_ENVIRONMENT[k]) for k in _RANK_VARIABLES if k in _FIRST_ENVIRONMENT), None
    )


def mpi_command(ranks: int, *python_arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment that run Python on `ranks` ranks."""
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    launcher = shutil.which("mpiexec", path=search)
    if launcher is None:
        raise InputError("Running on several ranks needs mpiexec, which is not on PATH.")
    environment = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "PRTE_MCA_prte_execute_quiet": "1",
        "OMPI_MCA_pml": "ob1",  # one machine, so shared memory alone
        "OMPI_MCA_btl": "self,sm",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        **_FIRST_ENVIRONMENT,
    }
    return [launcher, "-n", str(ranks), sys.executable, *python_arguments], environment


def become_mpi_job(ranks: int, arguments: list[str]) -> None:
    """Replace this process with `ranks` ranks of the command line, so that signals reach them."""
    command, environment = mpi_command(ranks, "-m", "umat_surrogate", *arguments)
    os.execve(command[0], command, environment)


def run_mpi_job(ranks: int, arguments: list[str]) -> int:
    command, environment = mpi_command(ranks, "-m", "umat_surrogate", *arguments)
    return subprocess.run(command, env=environment, check=False).returncode
