import shutil

import numpy as np
import pytest
from helpers import ISOTROPIC

import umat_surrogate as us
from umat_surrogate.element.laws import LAWS, random_path, run_path, specimens
from umat_surrogate.materials.model_file import SHIPPED, shipped_models
from umat_surrogate.mechanics.tensors import IDENTITY, deviator_stress, pressure


@pytest.fixture(scope="module", params=shipped_models())
def model(request):
    return us.load(request.param)


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.measure.__name__)
def test_laws_of_mechanics(model, law):
    assert law.measure(model, np.random.default_rng(0)) <= law.limit


def test_generated_c_equals_jax(model):
    rng, on_jax = np.random.default_rng(1), us.load(model.name, backend="jax")
    stress, e = specimens(model, rng)
    states = [material.initial_state(stress, e) for material in (model, on_jax)]
    for strain in [*random_path(rng, 3, 1e-7, 3e-3), np.zeros_like(stress)]:
        c, jax = (m.update(s, strain) for m, s in zip((model, on_jax), states, strict=True))
        for ours, theirs in ((c.stress, jax.stress), (c.tangent, jax.tangent)):
            assert np.abs(ours - theirs).max() < 1e-10 * np.abs(theirs).max()
        states = [c.state, jax.state]


def test_zero_strain_has_an_elastic_tangent_a_little_stiffer_than_tiny_strains(model):
    state = model.initial_state(ISOTROPIC, relative_density=0.6)
    tangent = model.update(state, np.zeros((1, 6))).tangent[0]
    np.testing.assert_array_equal(tangent, model.elastic_stiffness(state)[0])
    np.testing.assert_allclose(tangent, tangent.T, atol=1e-9)
    core = model.update(state, np.full((1, 6), 1e-9)).tangent[0]
    ratios = np.linalg.eigvals(np.linalg.solve(core, tangent)).real
    assert ratios.min() > 1 and ratios.max() < 1.6


def test_the_first_tiny_increment_does_not_jump(model):
    stress, e = specimens(model, np.random.default_rng(2))
    after = model.update(model.initial_state(stress, e), np.full_like(stress, 1e-16)).stress
    np.testing.assert_allclose(after, stress, atol=1e-8)


def test_update_is_pure_and_points_are_independent(sand):
    rng = np.random.default_rng(3)
    state, strain = sand.initial_state(*specimens(sand, rng)), random_path(rng, 1)[0]
    before, whole = state.variables.copy(), sand.update(state, strain)
    np.testing.assert_array_equal(state.variables, before)
    np.testing.assert_array_equal(sand.update(state[7], strain[7:8]).stress, whole.stress[7:8])
    some = sand.update(state, strain, tangent=(0, 1, 3)).tangent
    np.testing.assert_array_equal(some[:, :, [0, 1, 3]], whole.tangent[:, :, [0, 1, 3]])
    assert sand.update(state[:0], strain[:0]).tangent.shape == (0, 6, 6)


def test_volume_is_logarithmic(sand):
    step = sand.update(sand.initial_state(ISOTROPIC, 0.6), [[0.01, 0.02, -0.005, 0.01, 0, 0]])
    assert sand.fields(step.state)["void_ratio"][0] == pytest.approx(1.6 * np.exp(0.025) - 1)


def test_sand_starts_from_zero_stress_and_closes_a_gap_where_it_opened(dem_sand):
    state = dem_sand.initial_state(np.zeros((1, 6)), 0.58)
    path = np.array([0.01, -0.01, -1e-3])[:, None, None] * IDENTITY / 3
    opened, closed, squeezed = pressure(run_path(dem_sand, state, path)[0][:, 0])
    assert abs(opened) < 0.1 and abs(closed) < 0.5 and 30 < squeezed < 300


def test_range_is_zero_inside_and_the_law_stays_frictional_outside(dem_sand):
    state = dem_sand.initial_state(ISOTROPIC, 0.6)
    assert dem_sand.fields(state)["range"][0] == 0
    stress, crushed = run_path(dem_sand, state, np.tile([[[0, 0, -0.02, 0.05, 0, 0]]], (10, 1, 1)))
    assert dem_sand.fields(crushed)["range"][0] > 0.5
    assert (deviator_stress(stress) < 1.41 * pressure(stress)).all()


@pytest.mark.parametrize(
    ("stress", "options", "message"),
    [
        (-ISOTROPIC, {}, "tensile"),
        ([[-100, -100, 50, 0, 0, 0]], {}, "tensile in one direction"),
        (1000 * ISOTROPIC, {}, "far outside the range"),
        (ISOTROPIC[0], {}, r"shape \(n, 6\)"),
        (ISOTROPIC * np.nan, {}, "NaN"),
        (ISOTROPIC, {"void_ratio": 0.9}, r"void ratio 0.9 .* 0\.\d\d to 0\.66"),
        (ISOTROPIC, {"void_ratio": [0.6, 0.6]}, "shape"),
        (ISOTROPIC, {"void_ratio": None}, "needs a void_ratio"),
        (ISOTROPIC, {"uniformity": 6}, r"Cu = 6.* 1\.\d+ to 2\.\d+"),
        (ISOTROPIC, {"uniformity": -1}, "Cu = -1"),
    ],
)
def test_bad_starts_are_refused(sand, stress, options, message):
    with pytest.raises(us.InputError, match=message):
        sand.initial_state(stress, **{"void_ratio": 0.6} | options)


@pytest.mark.parametrize(
    ("strain", "message"),
    [
        ([[np.nan] * 6], "NaN"),
        (np.zeros((2, 6)), "1 points"),
        ([[0, 0, 0]], "shape"),
        ([[5] * 6], "fraction"),
        ([["a"] * 6], "real numbers"),
    ],
)
def test_bad_increments_are_refused(sand, strain, message):
    with pytest.raises(us.InputError, match=message):
        sand.update(sand.initial_state(ISOTROPIC, 0.6), strain)


def test_unknown_models_are_refused_with_the_choices():
    with pytest.raises(us.InputError, match=r"Unknown model 'sand'.*sand-gru"):
        us.load("sand")


def test_a_damaged_model_is_refused_or_is_unchanged(sand, tmp_path):
    from umat_surrogate.materials.model_file import read_model

    path = shutil.copy(SHIPPED / "sand-gru.h5", tmp_path / "model.h5")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for length in (0, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(us.InputError, match="truncated"):
            us.load(path)
    for place in rng.integers(len(whole), size=100):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            assert read_model(path).fingerprint() == sand.identity
        except us.InputError:
            continue


def test_without_a_compiler_jax_takes_over(monkeypatch):
    import jax

    monkeypatch.setenv("CC", "no-such-compiler")
    assert type(us.load("sand-gru").kernel).__name__ == "JaxKernel"
    assert not jax.config.jax_enable_x64
