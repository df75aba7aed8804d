"""The quartz models against real sand, which neither was trained on."""

import numpy as np
import pytest
from helpers import ISOTROPIC, SHARED, needs_shared

import umat_surrogate as us
from umat_surrogate.core.measures import rms
from umat_surrogate.element.cycles import CyclicRecord
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.mechanics.programmes import Cyclic, Oedometer, SimpleShear, Triaxial
from umat_surrogate.mechanics.tensors import IDENTITY, pressure, triaxial_stress

E_MAX, E_SPAN = 1.054, 0.377  # of Karlsruhe fine sand
at_two_densities = pytest.mark.parametrize("density", [0.45, 0.8])


@pytest.fixture(scope="module", params=["quartz-sand", "quartz-sand-lstm"])
def quartz(request):
    return us.load(request.param)


def follow(quartz, stress, density, programme):
    start = quartz.initial_state([stress], relative_density=density)
    return PointDriver(quartz, start).run(programme.legs(stress))


def at_rest(quartz, density, vertical):
    return triaxial_stress(vertical, vertical * quartz.at_rest_ratio(relative_density=density))


def small_strain_modulus(quartz, density, mean_stress=100):
    start = quartz.initial_state([-mean_stress * IDENTITY], relative_density=density)
    return quartz.update(start, [[0, 0, 0, 0, 1e-6, 0]]).stress[0, 4] / 1e-6


@needs_shared
def test_it_follows_karlsruhe_fine_sand_at_equal_relative_density(quartz):
    errors = []
    for path in sorted(SHARED.glob("karlsruhe-fine-sand/TMD-all/*")):
        axial, volume, _, _, void_ratio, q, p, _ = np.loadtxt(path, skiprows=3).T
        axial, cell = -np.log1p(-axial / 100), p[0] - q[0] / 3
        test = Triaxial(axial_strain=axial.max(), records=150)
        history = follow(quartz, -cell * IDENTITY, (E_MAX - void_ratio[0]) / E_SPAN, test)
        our_q, our_volume = (
            np.interp(axial, -history.strain[:, 2], curve)
            for curve in (-history.stress[:, 2] - cell, -100 * np.expm1(history.strain @ IDENTITY))
        )
        errors.append([100 * rms(our_q - q) / q.max(), rms(our_volume - volume)])
    assert len(errors) == 19 and (np.mean(errors, axis=0) < [7, 0.6]).all()


@at_two_densities
def test_g0_follows_wichtmann_and_triantafyllidis(quartz, density):
    e = E_MAX - E_SPAN * density
    low, middle, high = (small_strain_modulus(quartz, density, p) for p in (50, 100, 400))
    assert middle == pytest.approx(157.3e3 * (1.757 - e) ** 2 / (1 + e), rel=0.2)
    assert 0.38 < np.log(high / low) / np.log(8) < 0.55


@at_two_densities
@pytest.mark.parametrize("drained", [True, False])
def test_cycles_of_a_tenth_of_a_per_cent(quartz, density, drained):
    test = Cyclic(amplitude=1e-3, cycles=3, drained=drained)
    cycles = CyclicRecord.of(follow(quartz, ISOTROPIC[0], density, test), test).table()
    ratio = cycles["shear_modulus"] / small_strain_modulus(quartz, density)
    assert 0.3 < ratio.min() < ratio.max() < 0.6
    assert 0.09 < cycles["damping_ratio"].min() < cycles["damping_ratio"].max() < 0.2


@at_two_densities
def test_k0_in_loading_unloading_and_reloading(quartz, density):
    test = Oedometer(stresses=[600, 100, 1200], records=1)
    stress = follow(quartz, at_rest(quartz, density, 25), density, test).stress
    start, loaded, unloaded, reloaded = stress[:, 0] / stress[:, 2]
    assert all(0.3 < ratio < 0.52 for ratio in (start, loaded, reloaded))
    assert 0.65 < unloaded < 1.3


@at_two_densities
def test_undrained_simple_shear_from_k0_ends_by_dilating(quartz, density):
    test = SimpleShear(drained=False, shear_strain=0.1, records=100)
    p = pressure(follow(quartz, at_rest(quartz, density, 100), density, test).stress)
    assert p.min() > p[0] / 3 and p[-1] > p[-2] > p[0]


@at_two_densities
@pytest.mark.parametrize("test", [Triaxial(axial_strain=0.02), SimpleShear(shear_strain=0.02)])
def test_a_start_from_k0_behaves_as_a_specimen_consolidated_there(quartz, density, test):
    loaded = follow(quartz, at_rest(quartz, density, 5), density, Oedometer(stresses=[150])).state
    stress, void_ratio = loaded[-1].stress, quartz.fields(loaded[-1])["void_ratio"]
    consolidated, started = (
        PointDriver(quartz, state).run(test.legs(stress[0])).stress - stress
        for state in (loaded[-1], quartz.initial_state(stress, void_ratio))
    )
    assert rms((consolidated - started)[:, [2, 4]]) < 0.05 * np.abs(consolidated).max()
