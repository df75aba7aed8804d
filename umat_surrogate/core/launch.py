"""Starting this program on several MPI ranks, and stopping it cleanly."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from umat_surrogate.core import errors
from umat_surrogate.core.errors import InputError, SurrogateError
from umat_surrogate.core.signals import handling

# Open MPI and MPICH, then Slurm's own launchers.
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
# Starting MPI in this process adds variables that would mislead a job launched from it.
_FIRST_ENVIRONMENT = dict(os.environ)
_ERROR_FILE = "UMAT_SURROGATE_ERROR_FILE"
# Shared memory alone, which also saves the second that Open MPI spends looking for networks.
ONE_MACHINE = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}
# Runs its arguments so that they get SIGTERM if their parent is killed (PR_SET_PDEATHSIG).
_DIE_WITH_PARENT = """import ctypes, os, sys
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(1, 15)
os.execv(sys.argv[1], sys.argv[1:])"""
PATIENCE = 20.0  # seconds that a failing rank waits for the others to fail too


def require(module: str, package: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"This needs {module}. Install {package} from conda-forge, or use ./run in "
            "a checkout, which sets everything up."
        )


def launched_rank() -> int | None:
    """This process's rank if a launcher started it. Asking does not start MPI."""
    found = (_FIRST_ENVIRONMENT[key] for key in _RANK_VARIABLES if key in _FIRST_ENVIRONMENT)
    return next(map(int, found), None)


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
        **ONE_MACHINE,
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "TTY_COMPATIBLE": str(int(sys.stderr.isatty())),  # ranks write through pipes
        **_FIRST_ENVIRONMENT,
    }
    return [launcher, "-n", str(ranks), sys.executable, *python_arguments], environment


def run_mpi_job(ranks: int, arguments: list[str], module: str = "umat_surrogate") -> None:
    """Run a module on `ranks` ranks, and raise its error here if it has one.

    On SIGINT or SIGTERM mpiexec kills its ranks before they can save. So it is kept away from
    those, and is sent SIGUSR1, which it passes on. A second signal does kill.
    """
    command, environment = mpi_command(ranks, "-m", module, *arguments)
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as error_file:
        job = subprocess.Popen(
            [sys.executable, "-c", _DIE_WITH_PARENT, *command],
            env=environment | {_ERROR_FILE: error_file.name},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        stops = iter([signal.SIGUSR1])
        with handling(
            (signal.SIGINT, signal.SIGTERM), lambda _: job.send_signal(next(stops, signal.SIGTERM))
        ):
            status = job.wait()
        kind, _, message = error_file.read().partition("\n")
    if status or message:
        raise getattr(errors, kind, SurrogateError)(
            message or f"The MPI job ended with the status {status}."
        )


def _all_ranks_arrive() -> bool:
    from mpi4py import MPI

    barrier, deadline = MPI.COMM_WORLD.Ibarrier(), time.monotonic() + PATIENCE
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _abort_job(message: str) -> NoReturn:
    from mpi4py import MPI

    print(message, file=sys.stderr, flush=True)
    MPI.COMM_WORLD.Abort(1)


def _exit_with_error(error: Exception) -> NoReturn:
    """Report an error once for the whole job, and leave no rank waiting."""
    rank = launched_rank()
    if rank is not None and not _all_ranks_arrive():
        _abort_job(f"Error on rank {rank}: {error}")
    if error_file := os.environ.get(_ERROR_FILE):
        # The parent reports it, which spares the user mpiexec's own account of the failure.
        if rank == 0:
            Path(error_file).write_text(f"{type(error).__name__}\n{error}", encoding="utf-8")
        sys.exit(0)
    if not rank:
        print(f"Error: {error}", file=sys.stderr, flush=True)
    sys.exit(1)


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Round a whole program, so that it ends with one message and no rank is left waiting."""
    try:
        yield
    except (SurrogateError, OSError) as error:
        _exit_with_error(error)
    except MemoryError:
        _exit_with_error(SurrogateError("The job ran out of memory. Any checkpoint is kept."))
    except Exception:
        if launched_rank() is None:
            raise
        _abort_job(traceback.format_exc())


def world() -> Any:
    """The communicator of this job. It starts MPI."""
    if launched_rank() is None:
        os.environ.update(ONE_MACHINE | dict(os.environ))
    from mpi4py import MPI

    return MPI.COMM_WORLD
