import os
import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import CLEAN_ENVIRONMENT, cli, cli_error, command, write_toml

from umat_surrogate import ConvergenceError, InputError
from umat_surrogate.core.measures import rms
from umat_surrogate.core.settings import parse_settings
from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.data.yade import FOLDER, yade_triaxial
from umat_surrogate.dem import cell as cell_module
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.deposition import Deposit
from umat_surrogate.dem.kernel import contact_forces
from umat_surrogate.dem.neighbours import find_neighbours, pack_block
from umat_surrogate.dem.packing import compact
from umat_surrogate.dem.recipe import Recipe, follow
from umat_surrogate.mechanics.grading import grading_with_uniformity
from umat_surrogate.mechanics.loading import increments
from umat_surrogate.mechanics.programmes import Triaxial
from umat_surrogate.mechanics.tensors import IDENTITY

GRADING = grading_with_uniformity(1.54)


def force_on_first_sphere(overlap, slide):
    radii, box = np.array([0.4, 0.6]), 10 * np.eye(3)
    fractions = np.array([[2, 5, 5], [3 - overlap, 5, 5]]) / 10
    block = pack_block(
        find_neighbours(fractions, radii, box, 0.1, None), fractions, radii, box, 0.1
    )
    velocity, force = np.zeros((2, 6)), np.zeros((2, 6))
    velocity[1, 1] = slide / 10
    for _ in range(10):
        law = Contact().kernel_law
        contact_forces(block.tiles, block.pairs, velocity, np.zeros(6), law, force, np.zeros(6))
    return force[0]


def test_two_spheres_follow_hertz_mindlin_and_coulomb():
    shear_modulus, poisson, radius, overlap = 28e6, 0.25, 0.4 * 0.6, 1e-4
    young = 2 * shear_modulus * (1 + poisson)
    hertz = 4 / 3 * young / (2 * (1 - poisson**2)) * radius**0.5 * overlap**1.5
    mindlin = 8 * shear_modulus / (2 * (2 - poisson)) * (radius * overlap) ** 0.5
    assert force_on_first_sphere(overlap, 0)[0] == pytest.approx(-hertz, rel=1e-9)
    normal, shear = force_on_first_sphere(overlap, 1e-7)[:2]
    assert shear - 1e-7 * normal == pytest.approx(mindlin * 1e-7, rel=1e-5)
    normal, shear = force_on_first_sphere(overlap, 1e-4)[:2]
    assert shear / -normal == pytest.approx(0.3, rel=1e-3)


def curves(runs):
    """q and εv at every 0.1 % of axial strain, for each run."""
    strain = np.arange(1, 151) / 1000
    return [
        np.array([np.interp(strain, -r.strain[:, 2], of(r)) for r in runs])
        for of in (lambda r: r.stress[:, 0] - r.stress[:, 2], lambda r: r.strain @ IDENTITY)
    ]


def mean_distance(first, second):
    return np.mean([rms(a - b) for a in first for b in second if not np.array_equal(a, b)])


@pytest.mark.parametrize("density", ["dense", "medium", "loose"])
def test_our_stored_runs_are_as_near_to_yade_as_packings_are_to_each_other(density):
    stored = read_sequences(FOLDER.parent / "test-data" / "test.h5")
    ours = [s for s in stored if (s.about["group"], s.about["test"]) == (density, "compression")]
    for own, theirs in zip(curves(ours), curves(yade_triaxial(density)), strict=True):
        scatter = max(mean_distance(own, own), mean_distance(theirs, theirs))
        assert rms(own.mean(axis=0) - theirs.mean(axis=0)) < scatter


def test_a_fresh_run_matches_yade(tmp_path):
    specimens = {"name": "a", "compaction_friction": 0.02, "tests": {"a": {"kind": "triaxial"}}}
    table = {"output": "a.h5", "seed": 77, "specimens": [specimens]}
    (job,) = parse_settings(Recipe, table, "recipe", tmp_path).jobs()
    run = job.tests[0].run(job.prepare())
    (q, volume), (yade_q, yade_volume) = curves([run]), curves(yade_triaxial("dense"))
    assert run.void_ratio[0] == pytest.approx(0.548, abs=0.008)
    assert rms(q - yade_q.mean(axis=0)) < 1.5 * mean_distance(yade_q, yade_q)
    assert rms(volume - yade_volume.mean(axis=0)) < 0.003
    assert np.abs(run.stress[5:, :2] + 100).mean() < 0.5


def test_an_unstable_run_is_an_error(monkeypatch):
    cell = compact(GRADING, 400, 100, 0.05, Contact(), 0)
    monkeypatch.setattr(cell_module, "MASS_PER_STIFFNESS", 0.0)
    legs = Triaxial(axial_strain=0.01, records=20).legs(cell.stress)
    with pytest.raises(ConvergenceError, match="unstable"):
        follow(cell, increments(legs, cell.stress.copy))


def test_a_packing_reaches_the_void_ratio_asked_for_or_says_why_not():
    deposit = Deposit(Contact(), 1.54, 400, 0, -100 * IDENTITY)
    assert deposit.with_void_ratio(0.6).void_ratio == pytest.approx(0.6, abs=0.003)
    with pytest.raises(InputError, match="These grains pack from"):
        deposit.with_void_ratio(0.9)


def test_generate_resumes_after_a_kill_with_nothing_lost(tmp_path):
    tests = {"short": {"kind": "triaxial", "axial_strain": 0.03, "records": 10}}
    group = {"name": "a", "count": 6, "grains": 400, "compaction_friction": 0.05, "tests": tests}
    recipes = [
        write_toml(tmp_path / f"{k}.toml", {"output": f"{k}.h5", "seed": 1, "specimens": [group]})
        for k in ("killed", "whole")
    ]
    job = subprocess.Popen(command("dem", "generate", recipes[0]), env=CLEAN_ENVIRONMENT)
    while not list(tmp_path.glob("killed.parts/[0-9a-f]*.h5")):
        assert job.poll() is None
        time.sleep(0.01)
    os.kill(job.pid, signal.SIGKILL)
    job.wait()
    assert not (tmp_path / "killed.h5").exists()
    cli("dem", "generate", recipes[0], "--ranks", 2)
    cli("dem", "generate", recipes[1])
    for a, b in zip(*(read_sequences(r.with_suffix(".h5")) for r in recipes), strict=True):
        np.testing.assert_array_equal(a.stress, b.stress)
    assert "exists" in cli_error("dem", "generate", recipes[0], "--ranks", 2)
