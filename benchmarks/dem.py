"""Particle-steps a second in triaxial shear on one core, beside YADE if it is installed."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import best_time

import umat_surrogate as us
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.packing import compact
from umat_surrogate.dem.recipe import follow
from umat_surrogate.element.laboratory import ElementTest
from umat_surrogate.mechanics.grading import grading_with_uniformity
from umat_surrogate.mechanics.loading import increments
from umat_surrogate.mechanics.programmes import Triaxial


def shear(cell, strain):
    legs = Triaxial(axial_strain=strain, records=round(2000 * strain)).legs(cell.stress.copy())
    start, steps = time.perf_counter(), cell.steps
    follow(cell, increments(legs, cell.stress.copy))
    seconds = time.perf_counter() - start
    return seconds, (cell.steps - steps) * len(cell.radii) / seconds


def yade_rate(cell):
    with tempfile.TemporaryDirectory() as folder:
        spheres = np.c_[cell.fractions % 1 @ cell.box, cell.radii]
        np.savetxt(Path(folder) / "packing.txt", np.vstack([np.c_[cell.box, np.zeros(3)], spheres]))
        command = [
            shutil.which("yade"),
            "-x",
            "-n",
            "-j1",
            Path(__file__).resolve().with_name("yade_shear.py"),
        ]
        result = subprocess.run(
            command,
            cwd=folder,
            env={"PATH": "/usr/bin:/bin", "HOME": folder},
            capture_output=True,
            check=True,
        )
        return float(result.stdout.split(b"RATE")[1].split()[0])


def rows(_):
    yield "Triaxial shear, on one core", "seconds", "million particle-steps a second", "YADE"
    grading = grading_with_uniformity(1.54)
    shear(compact(grading, 400, 100, 0.1, Contact(), 0), 0.001)  # compiles the kernel
    for grains, strain in ((2000, 0.15), (16_000, 0.01)):
        cell = compact(grading, grains, 100, 0.1, Contact(), 0)
        peer = yade_rate(cell) / 1e6 if shutil.which("yade") else ""
        seconds, rate = shear(cell, strain)
        yield f"Our DEM, {grains:,} grains to {strain:.0%}", seconds, rate / 1e6, peer
    test = ElementTest(law="sand-gru", test=Triaxial(axial_strain=0.15, records=300))
    sand = us.load("sand-gru")
    yield "`sand-gru` to 15%, with the same records", best_time(lambda: test.run(sand)), "", ""
