import numpy as np
import pytest
from helpers import cli, write_toml

from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.dem.contact import Contact
from umat_surrogate.dem.cylinder import compact_cylinder, drained_compression
from umat_surrogate.mechanics.fabric import anisotropy, patch_corners, rose
from umat_surrogate.mechanics.grading import GradingByCount


@pytest.mark.parametrize("uniformity", [1.29, 3, 6])
def test_a_grading_has_its_d50_and_cu_by_count(uniformity):
    sizes = GradingByCount(0.4, uniformity).diameters(10_000)
    d10, d50, d60 = np.quantile(sizes, [0.1, 0.5, 0.6])
    assert (d50, d60 / d10) == pytest.approx((0.4, uniformity), rel=2e-3)


def test_anisotropy_has_its_closed_forms():
    normals = np.random.default_rng(0).normal(size=(200_000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    # Isotropic contacts leave only the noise of counting, if the patches are of one area.
    assert anisotropy(rose(normals)) == pytest.approx(100 / np.sqrt(640 * 200_000), rel=0.15)
    # Parallel ones put half of the count on each of two patches.
    assert anisotropy(rose(normals[[0] * 5])) == pytest.approx(
        np.sqrt(5000 / 320 - (100 / 320) ** 2)
    )
    centre = patch_corners()[137].mean(axis=0)
    assert rose(centre[None] / np.linalg.norm(centre)).ravel()[137] == 1


def test_the_recorded_stress_is_the_force_on_the_walls_over_their_areas():
    radii, contact = GradingByCount(1, 2).diameters(700) / 2, Contact()
    rig = compact_cylinder(radii, 200, 0.05, contact, np.random.default_rng(0))
    for increment in drained_compression(200, 0.02, 40):
        rig.apply(increment)
    (height, diameter), walls, stress = rig.size, rig.near_walls(0), -rig.record().stress
    overlap = walls.radii - walls.distances
    hertz = 4 / 3 * 28e6 / (1 - 0.25) * np.sqrt(walls.radii) * overlap**1.5
    assert 0 < overlap.max() < 0.01
    on_platens = np.abs(walls.normals[:, 2]) == 1
    axial = hertz[on_platens].sum() / 2 / (np.pi * diameter**2 / 4)
    lateral = hertz[~on_platens].sum() / (np.pi * diameter * height)
    assert (axial, lateral) == pytest.approx((stress[2], stress[:2].mean()), rel=0.02)
    assert lateral == pytest.approx(200, rel=0.02) and axial > 300


def test_the_command_shears_a_specimen_of_the_rigs_size(tmp_path):
    recipe = {
        "output": "out.h5", "seed": 0, "pressures": [400], "gradings": {"coarse": [1, 2]},
        "compaction_frictions": {"M": 0.1},
    }  # fmt: skip
    cli("dem", "cylinders", write_toml(tmp_path / "recipe.toml", recipe))
    (test,) = read_sequences(tmp_path / "out.h5")
    assert test.name == "coarse-M-400" and len(test) == len(test.about["anisotropy"]) == 301
    assert test.about["height and diameter"] == pytest.approx([16, 8], rel=0.05)
    assert np.expm1(test.strain[-1, 2]) == pytest.approx(-0.15)
