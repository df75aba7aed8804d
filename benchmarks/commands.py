"""Every other command, from start to exit, on a small and a large input."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import ROOT, command_time

SPECIMEN = "--void-ratio 0.6 --fabric 0.04 --d50 0.42 --uniformity 3.5 --pressure 250"
SIEVES = np.array([0.063, 0.125, 0.25, 0.5, 1, 2])
QUICK = {
    "`--help`": "--help",
    "`element triaxial`": "element triaxial --void-ratio 0.59 --pressure 230",
    "`element cyclic`, 100 cycles": "element cyclic --amplitude 0.002 --cycles 100",
    "`fit-mohr-coulomb`": "fit-mohr-coulomb sand-gru --void-ratio 0.59",
    "`import`, 7 tests": "import lab --out tests.h5",
    "`permeability predict`, 1 curve": "permeability predict curves-1.csv",
    "`forecast`": f"forecast {SPECIMEN}",
    "`forecast --start`": f"forecast {SPECIMEN} --start start.csv",
}
SLOW = {
    "`import`, 2 million rows": "import long.csv --out long.h5",
    "`permeability predict`, 500 curves": "permeability predict curves-500.csv",
    "`permeability fit`, 100 samples": "permeability fit samples.csv --temperature 20",
    "`export`": "export sand-lstm --units kPa",
    "`verify`": "verify sand-gru",
    "`train`, 200 steps": "train recipe.toml",
    "`formula fit`, 7 tests": "formula fit tests.h5",
    "`formula predict`": "formula predict results/formula/formula.json --pressure 150 "
    "--void-ratio 0.85",
    "`reproduce recurrent-forecast`": "reproduce recurrent-forecast",
    "`reproduce permeability`": "reproduce permeability",
    "`reproduce explicit-formulas`": "reproduce explicit-formulas",
    "`calibrate`, 7 tests": "calibrate tests.h5",
}


def write_inputs(folder):
    def table(name, header, *columns):
        np.savetxt(folder / name, np.c_[*columns], "%.7g", ",", header=header, comments="")

    subprocess.run([sys.executable, ROOT / "fem_examples/sample_tests.py", folder / "lab"])
    for name, strain in (("long", np.linspace(0, 20, 2_000_000)), ("start", np.linspace(0, 3, 90))):
        q, volume = 300 * strain / (0.05 + strain), 0.1 * strain / (0.1 + strain) - 0.25 * strain
        header = "eps1 (%),epsv (%),q (kPa),p' (kPa)"
        table(f"{name}.csv", header, strain, volume, q, 250 + q / 3)
    d50 = np.random.default_rng(0).uniform(0.2, 0.6, 500)
    passing = 100 / (1 + (d50 / SIEVES[:, None]) ** 4)
    for count in (1, 500):
        table(
            f"curves-{count}.csv", "Size (mm)" + ",Passing (%)" * count, SIEVES, passing[:, :count]
        )
    header = "".join(f"{size} mm," for size in SIEVES) + "k (m/s)"
    table("samples.csv", header, passing.T[:100], 3e-3 * d50[:100] ** 2)
    data = ROOT / "training/data/random-1.h5"
    (folder / "recipe.toml").write_text(f'output = "m.h5"\ndata = ["{data}"]\nsteps = 200\n')


def rows(_):
    yield "A whole command, on one core", "seconds"
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        cold = command_time("element triaxial", folder, UMAT_SURROGATE_CACHE=f"{folder}/cache")
        yield "`element triaxial`, with an empty cache", cold
        for label, line in QUICK.items():
            yield label, min(command_time(line, folder) for _ in range(2))
        for label, line in SLOW.items():
            yield label, command_time(line, folder) or "failed"
