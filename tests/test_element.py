import numpy as np
import pytest
from helpers import ISOTROPIC, cli, cli_error, read_columns, write_toml

from umat_surrogate.element.driver import PointDriver
from umat_surrogate.element.laws import random_path
from umat_surrogate.materials.classical import Elastic, MohrCoulomb
from umat_surrogate.mechanics.programmes import Cyclic, Oedometer, SimpleShear, Triaxial
from umat_surrogate.mechanics.tensors import IDENTITY, to_matrix

SOIL = {"young": 50_000, "poisson": 0.25}


def follow(material, programme, *start):
    return PointDriver(material, material.initial_state(ISOTROPIC, *start)).run(
        programme.legs(ISOTROPIC[0])
    )


def test_elastic_tests_have_their_closed_forms():
    elastic = Elastic(**SOIL).material()
    drained = follow(elastic, Triaxial(axial_strain=0.001))
    np.testing.assert_allclose(drained.stress[-1, :3], [-100, -100, -150])
    np.testing.assert_allclose(drained.strain[-1, :3], [0.00025, 0.00025, -0.001])
    assert follow(elastic, SimpleShear(shear_strain=0.001)).stress[-1, 4] == pytest.approx(20)
    oedometer = follow(elastic, Oedometer(stresses=[400]))
    np.testing.assert_allclose(oedometer.stress[-1, :3], [-200, -200, -400])


@pytest.mark.parametrize("sign", [1, -1])
def test_mohr_coulomb_has_its_strength_and_dilation_at_both_corners(sign):
    material = MohrCoulomb(**SOIL, friction=30, dilation=10, cohesion=5).material()
    history = follow(material, Triaxial(axial_strain=sign * 0.03))
    flow = (1 + np.sin(np.radians(10))) / (1 - np.sin(np.radians(10)))
    axial = 300 + 10 * 3**0.5 if sign > 0 else (100 - 10 * 3**0.5) / 3
    assert -history.stress[-1, 2] == pytest.approx(axial)
    rate = history.strain[-1] - history.strain[-2]
    assert rate @ IDENTITY / rate[2] == pytest.approx(1 - flow**sign)


def test_mohr_coulomb_stays_admissible_with_a_true_tangent():
    material = MohrCoulomb(**SOIL, friction=30, dilation=10, cohesion=5).material()
    (strain,) = random_path(np.random.default_rng(0), 1, 1e-3, 3e-2)
    state = material.initial_state(np.repeat(ISOTROPIC, len(strain), axis=0))
    step = material.update(state, strain)
    minor, _, major = np.linalg.eigvalsh(to_matrix(step.stress)).T
    assert (major - minor + (major + minor) / 2 < 5 * 3**0.5 + 1e-8).all()
    for column, nudge in enumerate(1e-8 * np.eye(6)):
        above, below = (material.update(state, strain + x).stress for x in (nudge, -nudge))
        np.testing.assert_allclose((above - below) / 2e-8, step.tangent[:, :, column], atol=0.1)
    apex = material.update(state[0], [0.1 * IDENTITY]).stress[0]
    np.testing.assert_allclose(apex, 5 * 3**0.5 * IDENTITY, atol=1e-9)


def test_the_number_of_records_does_not_change_a_test(sand):
    few, many = (follow(sand, Triaxial(records=n), 0.58) for n in (3, 3000))
    np.testing.assert_allclose(few.stress, many.stress[::1000], rtol=2e-3, atol=1e-6)


def test_cycles_turn_at_their_stress_amplitude(sand):
    shear = follow(sand, Cyclic(stress_amplitude=15, cycles=2), 0.58).stress[:, 4]
    np.testing.assert_allclose([shear.max(), shear.min(), shear[-1]], [15, -15, 0], atol=1e-3)


def test_the_command_writes_a_table_with_compression_positive(tmp_path):
    cli("element", "triaxial", "--undrained", "--axial-strain", -0.002, "--out", tmp_path)
    table = read_columns(tmp_path / "triaxial.csv")
    assert table["p"][0] == pytest.approx(100) and table["q"][-1] < -20
    assert np.abs(table["volumetric_strain"]).max() < 1e-15
    assert (tmp_path / "triaxial.png").stat().st_size > 10_000


def test_a_stress_beyond_the_strength_fails_and_keeps_the_records(tmp_path):
    segment = {"stress": {"11": 0, "22": 0, "33": 400}, "records": 40}
    test = {"law": "sand-gru", "test": {"kind": "path", "segments": [segment]}}
    message = cli_error("element", write_toml(tmp_path / "a.toml", test), "--out", tmp_path)
    assert "cannot carry" in message
    assert 80 < read_columns(tmp_path / "a.csv")["q"][-1] < 130


def test_an_option_of_another_test_is_refused(tmp_path):
    assert "cycles" in cli_error("element", "triaxial", "--cycles", 3, "--out", tmp_path)
    assert not list(tmp_path.iterdir())
