import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from umat_surrogate.core.launch import mpi_command
from umat_surrogate.core.settings import parse_settings

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "fem_examples"
SHARED = ROOT.parent / "shared" / "data"
ISOTROPIC = np.array([[-100.0, -100, -100, 0, 0, 0]])
# Without what starting MPI in this process has added.
CLEAN_ENVIRONMENT = mpi_command(1)[1]
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs other people's data")


def command(*arguments):
    return [sys.executable, "-m", "umat_surrogate", *map(str, arguments)]


def run(line, **options):
    options = {"env": CLEAN_ENVIRONMENT, "timeout": 900} | options
    return subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)


def cli(*arguments, **options):
    result = run(command(*arguments), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cli_error(*arguments):
    """The one message of a command that must fail."""
    result = run(command(*arguments))
    assert result.returncode == 1, result.stderr
    assert result.stderr.count("Error") == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def example(name):
    return tomllib.loads((EXAMPLES / f"{name}.toml").read_text("utf-8"))


def footing_on_spheres(void_ratio=0.58):
    """The strip footing on sand-gru, in a smaller box and under 20 kPa. It peaks near 0.02 m."""
    case = example("strip_footing")
    case["mesh"]["x"][-1], case["mesh"]["y"][0] = [5, 0.75], [-4, 0.75]
    spheres = {"law": "sand-gru", "void_ratio": void_ratio, "unit_weight": 16, "k0": 0.7}
    case["materials"]["sand"], case["start"]["surcharge"] = spheres, 20
    return case


def write_toml(path, table):
    def text(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {text(v)}" for k, v in value.items()) + "}"
        return f"[{', '.join(map(text, value))}]" if isinstance(value, list) else json.dumps(value)

    path.write_text("".join(f"{key} = {text(value)}\n" for key, value in table.items()))
    return path


def read_columns(path):
    with path.open(encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    texts = ("stage", "method", "point", "test")
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {k: np.array(v, dtype=str if k in texts else float) for k, v in columns}


def as_case(table, folder=EXAMPLES):
    from umat_surrogate.cases.schema import Case

    return parse_settings(Case, table, "the case", folder)


def solve(table, folder):
    """Solve in this process. Returns the history's columns, and the run."""
    from mpi4py import MPI

    from umat_surrogate.cases.run import Run

    solved = Run(as_case(table, folder), folder, MPI.COMM_SELF, lambda *_: None)
    solved.solve(fresh=True, is_kept=False)
    return read_columns(folder / "history.csv"), solved
