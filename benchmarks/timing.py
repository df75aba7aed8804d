import os
import platform
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from umat_surrogate.core.launch import mpi_command

ROOT = Path(__file__).resolve().parents[1]
CORES = os.sched_getaffinity(0)
ENVIRONMENT = mpi_command(1)[1]


def best_time(function, repeats=5):
    """The shortest of a few calls, in seconds, after one that is not counted."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def command_time(line, folder, limit=None, **environment):
    """Seconds for a whole command, or None if it fails or is stopped at the limit."""
    command = [sys.executable, "-m", "umat_surrogate", *line.split()]
    start = time.perf_counter()
    job = subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT | environment, stdout=subprocess.DEVNULL
    )
    try:
        return None if job.wait(limit) else time.perf_counter() - start
    except subprocess.TimeoutExpired:
        job.kill()
        job.wait()
        return None


@contextmanager
def all_cores():
    os.sched_setaffinity(0, CORES)
    try:
        yield
    finally:
        os.sched_setaffinity(0, {min(CORES)})


def processor():
    text = Path("/proc/cpuinfo").read_text()
    names = [line.split(":")[1].strip() for line in text.splitlines() if "model name" in line]
    simd = next((name for name in ("avx512f", "avx2") if name in text), platform.machine())
    return f"{len(CORES)} × {names[0] if names else platform.processor()}, with {simd}"
