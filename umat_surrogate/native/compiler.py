"""Compiling generated C, into a cache that any number of processes may share."""

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from umat_surrogate.core.errors import InputError, SurrogateError
from umat_surrogate.core.files import atomic_path

# Not -ffast-math: NaN must keep its meaning.
FLAGS = ("-O2", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast", "-shared", "-fPIC")
TUNING = ("-march=native", "-mprefer-vector-width=512") if platform.machine() == "x86_64" else ()


def find_compiler() -> list[str] | None:
    """$CC, or else the compiler of this environment, or else the system's."""
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    name, *options = shlex.split(os.environ.get("CC") or "cc")
    found = shutil.which(name, path=search)
    return [found, *options] if found else None


def required_compiler() -> list[str]:
    if (compiler := find_compiler()) is None:
        raise InputError("No C compiler was found. Install one, or name it in CC.")
    return compiler


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("UMAT_SURROGATE_CACHE") or Path(home) / "umat-surrogate")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for a turn. The system frees the lock if its holder is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def compile_library(compiler: Sequence[str], source: str, flags: Sequence[str], to: Path) -> None:
    with atomic_path(to) as scratch:
        command = [*compiler, *flags, "-x", "c", "-", "-o", str(scratch), "-lm"]
        result = subprocess.run(command, input=source.encode(), capture_output=True, check=False)
        if result.returncode:
            raise SurrogateError(f"{compiler[0]} failed:\n{result.stderr.decode()[-2000:]}")


def cached_library(compiler: Sequence[str], identity: bytes, source: Callable[[], str]) -> Path:
    """The library for `identity`, which must change whenever `source()` would.

    Only the first caller generates and compiles. Others wait for it, and never import JAX.
    """
    # The predefined macros name the compiler's version and this CPU's instruction sets.
    probe = [*compiler, *FLAGS, *TUNING, "-dM", "-E", "-x", "c", os.devnull]
    target = subprocess.run(probe, capture_output=True, check=False).stdout
    digest = hashlib.sha256(identity + b"".join(sorted(target.splitlines()))).hexdigest()
    library = cache_folder() / f"{digest[:32]}.so"
    if not library.exists():
        with locked(library.with_suffix(".lock")):
            if not library.exists():
                compile_library(compiler, source(), FLAGS + TUNING, library)
    return library
