import numpy as np
import pytest
from helpers import cli, cli_error, read_columns

from umat_surrogate.element.cycles import CyclicRecord
from umat_surrogate.element.laboratory import ElementTest

TRESCA = {"kind": "mohr-coulomb", "young": 26_000, "poisson": 0.3, "friction": 0, "cohesion": 10}
SHEAR_MODULUS, YIELD_STRAIN = 10_000, 1e-3


def run(law, test, **specimen):
    settings = ElementTest(law=law, test=test, **specimen)
    return settings, settings.law.material()


@pytest.mark.parametrize(("apparatus", "per_amplitude"), [("simple-shear", 1), ("triaxial", 1.5)])
def test_a_perfectly_plastic_loop_has_its_closed_form(apparatus, per_amplitude):
    cyclic = {"kind": "cyclic", "apparatus": apparatus, "drained": False, "cycles": 3}
    test, material = run(TRESCA, cyclic | {"amplitude": 4e-3 / per_amplitude})
    history = test.run(material)
    cycles = test.readings(history)["cycle"]
    np.testing.assert_array_equal(cycles, np.r_[0, np.repeat([1, 2, 3], 100)])
    table = CyclicRecord.of(test.steps(material), test.test).table()
    np.testing.assert_allclose(table["shear_strain_amplitude"], 4e-3)
    np.testing.assert_allclose(table["shear_modulus"], SHEAR_MODULUS / 4)
    np.testing.assert_allclose(table["damping_ratio"][1:], 2 / np.pi * (1 - 1 / 4), rtol=3e-3)


def test_modulus_reduction_has_its_closed_form():
    test, material = run(TRESCA, {"kind": "modulus-reduction", "amplitudes": [1e-2, 1e-4, 2e-3]})
    curve = test.test.run(material, test.start(material))
    ratio = np.minimum(YIELD_STRAIN / np.array([1e-4, 2e-3, 1e-2]), 1)
    np.testing.assert_allclose(curve["modulus_ratio"], ratio)
    np.testing.assert_allclose(curve["damping_ratio"], 2 / np.pi * (1 - ratio), atol=2e-3)


def test_the_pore_pressure_of_an_elastic_triaxial_test_is_a_third_of_q():
    law = {"kind": "elastic", "young": 30_000, "poisson": 0.25}
    test, material = run(law, {"kind": "triaxial", "drained": False, "axial_strain": 1e-3})
    ratio = test.readings(test.run(material))["pore_pressure_ratio"]
    assert ratio[-1] == pytest.approx(3 * 12_000 * 1e-3 / 3 / 100)


@pytest.mark.parametrize("apparatus", ["simple-shear", "triaxial"])
def test_resistance_falls_with_the_load_and_rises_with_density(apparatus):
    def cycles(density):
        series = {"apparatus": apparatus, "cyclic_stress_ratios": [0.1, 0.15, 0.2], "cycles": 300}
        test, material = run(
            "quartz-sand", {"kind": "liquefaction", **series}, relative_density=density
        )
        return test.test.run(material, test.start(material))["cycles_to_liquefaction"]

    loose, dense = cycles(0.35), np.nan_to_num(cycles(0.7), nan=np.inf)
    assert (np.diff(loose) < 0).all() and (dense > loose).all()


def test_the_commands_agree_on_when_the_sand_liquefies(tmp_path):
    specimen = ["--relative-density", 0.45, "--stress-ratio", "K0", "--out", tmp_path]
    cli("element", "liquefaction", "--csr", 0.15, *specimen)
    (cycle,) = read_columns(tmp_path / "liquefaction.csv")["cycles_to_liquefaction"]
    cli("element", "triaxial", "--axial-strain", 1e-4, *specimen)
    vertical = read_columns(tmp_path / "triaxial.csv")["stress_33"][0]
    assert 100 / 0.52 < vertical < 100 / 0.3
    loading = ["--undrained", "--stress-amplitude", 0.15 * vertical, "--cycles", int(cycle) + 1]
    assert f"liquefied in cycle {cycle:.0f}." in cli("element", "cyclic", *loading, *specimen)
    records, cycles = (read_columns(tmp_path / f"cyclic{end}.csv") for end in ("", "-cycles"))
    assert records["cycle"][-1] == len(cycles["cycle"]) == cycle + 1
    assert records["cycle"][(records["pore_pressure_ratio"] >= 0.95).argmax()] == cycle
    assert all((tmp_path / f"{name}.png").exists() for name in ("liquefaction", "cyclic-cycles"))


def test_a_stress_ratio_that_is_neither_a_number_nor_k0_is_refused(tmp_path):
    assert '"k0"' in cli_error("element", "triaxial", "--stress-ratio", "rest", "--out", tmp_path)
