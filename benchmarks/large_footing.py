"""The square footing on the surrogate at a chosen size: time, iterations and peak memory.

./run python benchmarks/large_footing.py REFINEMENT RANKS
"""

import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from umat_surrogate.core.launch import launched_rank, mpi_command

SETTLEMENT, STEPS = 0.001, 5


def measure(refinement, folder):
    from mpi4py import MPI

    from umat_surrogate.cases.run import Run
    from umat_surrogate.cases.schema import Case
    from umat_surrogate.core.settings import parse_settings

    path = Path(__file__).parents[1] / "fem_examples" / "square_footing.toml"
    table = tomllib.loads(path.read_text()) | {"solver": {"linear": "multigrid"}}
    table["mesh"]["refinement"], table["output"] = (
        refinement,
        {"frames": 1, "checkpoint_seconds": 1e9},
    )
    table["stages"][0] |= {
        "steps": STEPS,
        "displace": {"footing": {"x": 0, "y": 0, "z": -SETTLEMENT}},
    }
    comm, start = MPI.COMM_WORLD, time.perf_counter()

    def report(*_):
        if comm.rank == 0:
            print(f"{time.perf_counter() - start:6.1f} s", run.recorder.history[-1], flush=True)

    run = Run(parse_settings(Case, table, path.name, path.parent), Path(folder), comm, report)
    run.solve(fresh=True)
    seconds, iterations = (
        time.perf_counter() - start,
        sum(row["iterations"] for row in run.recorder.history),
    )
    memory = comm.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss) / 1e6
    if comm.rank == 0:
        print(
            f"{run.analysis.unknowns.global_count:,} unknowns on {comm.size} ranks: "
            f"{seconds:.1f} s, {iterations} iterations, {memory:.2f} GB"
        )


if launched_rank() is None:
    with tempfile.TemporaryDirectory() as folder:
        command, environment = mpi_command(int(sys.argv[2]), __file__, sys.argv[1], folder)
        sys.exit(subprocess.run(command, env=environment, check=False).returncode)
measure(float(sys.argv[1]), sys.argv[2])
