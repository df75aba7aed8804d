"""The elastic core, relative density and K0, in every shipped model."""

import numpy as np
import pytest
from helpers import ISOTROPIC

import umat_surrogate as us
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.element.laws import random_path, run_path, specimens
from umat_surrogate.materials.classical import Elastic
from umat_surrogate.materials.material import State
from umat_surrogate.materials.model_file import shipped_models
from umat_surrogate.mechanics.programmes import MixedPath, Oedometer
from umat_surrogate.mechanics.tensors import pressure, triaxial_stress


@pytest.fixture(scope="module", params=shipped_models())
def model(request):
    return us.load(request.param)


def test_noise_leaves_a_path_where_it_was(model):
    ends = np.repeat([[-2e-3, 0, 0, 0, 0, 0], [0, 0, 0, 6e-3, 0, 0]], 2, axis=0)
    path = np.linspace(0 * ends, ends, 5001)
    path[1:-1, 1::2] += np.random.default_rng(5).normal(0, 1e-6, (4999, 2, 6))
    start = model.initial_state(np.repeat(1.5 * ISOTROPIC, 4, axis=0), relative_density=0.6)
    found = pressure(run_path(model, start, np.diff(path, axis=0))[1].stress)
    np.testing.assert_allclose(found[1::2], found[::2], rtol=0.03)


def test_ten_thousand_tiny_cycles_move_nothing(model):
    stress = np.tile(triaxial_stress(90, 60), (4, 1))
    strain = 4e-6 * np.array([np.eye(6)[3], np.eye(6)[0], [1, 1, -1, 1, 1, 1], [1, 1, 1, 0, 0, 0]])
    start = model.initial_state(stress, relative_density=0.3)
    cycles = np.tile([strain, -2 * strain, strain], (10_000, 1, 1))
    moved = np.abs(run_path(model, start, cycles)[1].stress - stress).max(axis=1)
    assert moved[:2].max() < 1e-9 and moved.max() < 0.005 * 70


def test_a_worked_point_unloads_and_reloads_exactly(model):
    rng = np.random.default_rng(6)
    path = random_path(rng, 4, 2e-4, 4e-4)
    _, worked = run_path(model, model.initial_state(*specimens(model, rng)), path)
    worked = worked[solid := pressure(worked.stress) > 10]
    back = -3e-6 * path[-1, solid] / np.linalg.norm(path[-1, solid], axis=1, keepdims=True)
    _, returned = run_path(model, worked, np.array([back, -back / 3, -2 * back / 3]))
    np.testing.assert_allclose(returned.stress, worked.stress, atol=1e-9)


def test_iterating_on_the_elastic_stiffness_unloads(model):
    start = model.initial_state(ISOTROPIC, relative_density=0.7)
    load = 60 if model.name.startswith("sand-") else 220
    legs = MixedPath(segments=[{"stress": {"11": 0, "22": 0, "33": load}}]).legs(ISOTROPIC[0])
    state = PointDriver(model, start).run(legs).state[-1]
    stiffness, strain = model.elastic_stiffness(state)[0], np.zeros(6)
    target = triaxial_stress(100 + 0.9 * load, 100)
    for _ in range(150):
        miss = target - model.update(state, [strain], tangent=False).stress[0]
        strain += np.linalg.solve(stiffness, miss)
    assert np.abs(miss).max() < 1e-3


def test_a_state_from_before_the_core_is_valid_with_zeros_after_it(model):
    start = model.initial_state(ISOTROPIC, relative_density=0.5)
    assert start.variables.shape == (1, 45) and not start.variables[:, 36:].any()
    sheared = model.update(start, [[0, 0, 0, 1e-3, 0, 0]]).state
    padded = State(np.pad(sheared.variables[:, :36], [(0, 0), (0, 9)]))
    stresses = [model.update(s, [[0, 0, 0, 1e-3, 0, 0]]).stress for s in (sheared, padded)]
    np.testing.assert_allclose(*stresses, atol=0.02 * np.abs(stresses[0]).max())


def test_relative_density_runs_between_the_limits(model):
    densest, loosest = model.model.void_ratio_limits()
    state = model.initial_state(np.repeat(ISOTROPIC, 3, axis=0), relative_density=[0, 0.25, 1])
    wanted = [loosest, 0.75 * loosest + 0.25 * densest, densest]
    np.testing.assert_allclose(model.fields(state)["void_ratio"], wanted)
    span = loosest - densest
    for void_ratio in (densest - 0.2 * span, loosest + 0.2 * span):
        with pytest.raises(us.InputError, match=f"beyond what {model.name} can have"):
            model.initial_state(ISOTROPIC, void_ratio)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relative_density": 60}, "a fraction from 0 to 1"),
        ({"relative_density": -0.1}, "a fraction from 0 to 1"),
        ({"relative_density": np.nan}, "not finite"),
        ({"relative_density": 0.5, "void_ratio": 0.6}, "not both"),
        ({"relative_density": 0.5, "uniformity": 9}, "Cu = 9"),
    ],
)
def test_bad_densities_are_refused(sand, options, message):
    with pytest.raises(us.InputError, match=message):
        sand.initial_state(ISOTROPIC, **options)
    with pytest.raises(us.InputError, match=message):
        sand.at_rest_ratio(**options)


def test_other_materials_have_no_relative_density_and_no_k0():
    elastic = Elastic(young=1e4).material()
    assert elastic.at_rest_ratio(relative_density=0.5) is None
    with pytest.raises(us.InputError, match="no meaning"):
        elastic.initial_state(ISOTROPIC, relative_density=0.5)


def test_a_sand_keeps_its_own_k0_in_an_oedometer(model):
    ratios = model.at_rest_ratio(relative_density=[0.4, 0.8])
    assert ratios[0] > ratios[1] == pytest.approx(model.at_rest_ratio(relative_density=0.8))
    # The other models never saw a start from K0, and take some loading to settle from one.
    tolerance = 0.015 if model.name.startswith("quartz") else 0.06
    for density, ratio in zip([0.4, 0.8], ratios, strict=True):
        stress = triaxial_stress(50, 50 * ratio)
        driver = PointDriver(model, model.initial_state([stress], relative_density=density))
        end = driver.run(Oedometer(stresses=[150]).legs(stress)).stress[-1]
        assert end[0] / end[2] == pytest.approx(ratio, abs=tolerance)
