import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, cli, cli_error, needs_shared

from umat_surrogate import InputError, permeability
from umat_surrogate.dem.cell import Contact
from umat_surrogate.dem.packing import compact
from umat_surrogate.mechanics.grading import FractalGrading
from umat_surrogate.permeability import NegativeExponential, SieveCurve
from umat_surrogate.permeability.files import read_sieve_curves
from umat_surrogate.permeability.formulas import hazen, kinematic_viscosity, kozeny_carman
from umat_surrogate.studies import permeability_learners as learners
from umat_surrogate.studies import permeameter

SIZES, PASSING = np.array([0.063, 0.125, 0.25, 0.5, 1, 2]), np.array([1, 10, 55, 92, 99, 100])


def test_a_grading_equation_is_recovered_from_its_sieves():
    known = NegativeExponential(2.5, 0.6, 12)
    curve = known.curve()
    np.testing.assert_allclose(curve.d([10, 50]), known.d([10, 50]), rtol=0.005)
    assert vars(NegativeExponential.fit(curve)) == pytest.approx(vars(known), rel=1e-3)
    straight = SieveCurve([0.1, 1, 10], [0, 50, 100])
    assert (straight.uniformity, straight.curvature) == pytest.approx((10, 10**-0.2))


def test_a_clean_sand_is_near_hazen_and_follows_the_viscosity_of_water():
    cold, warm = (permeability.estimate(SIZES, PASSING, 0.38, t) for t in (10, 20))
    assert cold.method == "measured sands" and 1 / 3 < cold.k / hazen(0.125) < 3
    assert warm.k / cold.k == pytest.approx(1.306 / 1.004, rel=0.01)
    assert kinematic_viscosity(20) == pytest.approx(1.004e-6, rel=0.005)
    assert permeability.predict(SIZES[::-1], PASSING[::-1], 0.38, 20) == warm.k


def test_k_grows_with_size_and_porosity_and_gravel_scales_by_physics():
    found = [permeability.estimate(SIZES * s, PASSING, 0.38) for s in 2 ** np.arange(0, 7, 0.5)]
    assert (np.diff([f.k for f in found]) > 0).all()
    assert found[-1].k / found[-3].k == pytest.approx(4) and "Kozeny" in found[-1].method
    assert (np.diff([permeability.predict(SIZES, PASSING, n) for n in (0.3, 0.36, 0.42)]) > 0).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SIZES / 30, PASSING, 0.4), "clay"),
        ((SIZES, PASSING, 0.85), "peat"),
        ((SIZES, PASSING, 38), "fraction"),
        ((SIZES, PASSING / 100, 0.4), "in per cent"),
        ((SIZES, 100 - PASSING, 0.4), "retained"),
        ((SIZES, PASSING[1:], 0.4), "one percentage for each"),
        ((SIZES[2:], PASSING[2:], 0.4), "d10 is unknown"),
        ((SIZES, PASSING, 0.4, 293), "temperature"),
    ],
)
def test_what_it_cannot_know_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        permeability.predict(*arguments)


def test_the_command_reads_text_and_spreadsheets_alike(tmp_path):
    table = pd.DataFrame({"Sieve size (µm)": 1000 * SIZES, "% Passing": PASSING})
    table.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    table.to_excel(tmp_path / "a.xlsx", startrow=3, startcol=1, index=False)
    text, sheet = (cli("permeability", "predict", tmp_path / name) for name in ("a.csv", "a.xlsx"))
    assert text == sheet and f"k = {permeability.predict(SIZES, PASSING):.2e} m/s" in text
    table.rename(columns={"Sieve size (µm)": "Size"}).to_csv(tmp_path / "a.csv")
    assert "no known unit" in cli_error("permeability", "predict", tmp_path / "a.csv")


@needs_shared
def test_real_ags4_files_give_all_their_gradings():
    files = sorted((SHARED / "ags4").glob("*.[aA][gG][sS]"))
    rows = [sum(len(sizes) for sizes, _ in read_sieve_curves(f).values()) for f in files]
    assert rows == [816, 105, 91, 20]


def test_a_users_own_table_is_fitted_and_used(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for _ in range(80):
        passing = NegativeExponential(*rng.uniform([1, 0.7, 0.6], [3, 1.2, 2])).percent_passing(
            SIZES
        )
        n = rng.uniform(0.3, 0.45)
        k = 3 * kozeny_carman(SieveCurve(SIZES, passing).d(10), n)
        rows.append([*passing, n, 100 * k * 10 ** rng.normal(0, 0.05)])
    names = [*(f"{size} mm" for size in SIZES), "porosity", "k (cm/s)"]
    pd.DataFrame(rows, columns=names).to_csv(tmp_path / "a.csv", index=False)
    cli("permeability", "fit", tmp_path / "a.csv", "--temperature", 10, "--out", tmp_path / "a.h5")
    found = permeability.predict(SIZES, passing, n, 10, model=tmp_path / "a.h5")
    assert found == pytest.approx(k, rel=0.15)


def test_the_permeameter_gives_kozeny_carman_for_equal_spheres():
    packing = compact(FractalGrading(0.0, 1.0), 1000, 100, 0.3, Contact(), 0)
    small, large = (permeameter.permeability(packing, size) for size in (0.1, 0.3))
    assert small * 1e-4 / kinematic_viscosity(10) < 1  # Reynolds' number at a gradient of 1
    assert small == pytest.approx(kozeny_carman(0.1, 1 - 1 / (1 + packing.void_ratio)), rel=0.1)
    assert large / small == pytest.approx(9)


def test_the_papers_statistics_and_learners():
    x = np.random.default_rng(0).uniform([1, 0.8, 10, 0.3], [4, 1.5, 40, 0.4], (80, 4))
    k = 2 * x[:, 3] ** 3 / (1 - x[:, 3]) ** 2 + 1e-3 * x[:, 2] ** 2 * x[:, 0] ** 0.5
    np.testing.assert_allclose(learners.fit_equation_5(x[:60], k[:60])(x[60:]), k[60:], rtol=1e-5)
    assert learners.grey_relational_grades(x, 3 * x[:, 2])[2] == pytest.approx(1)
    assert learners.iqr_outliers(np.r_[1:9, 30.0]).tolist() == [False] * 8 + [True]
    predictor, history = learners.tuned("GPR", x[:60], k[:60], np.arange(60), 0)
    np.testing.assert_allclose(predictor(x[60:]), k[60:], rtol=0.1)
    assert len(history) == 13 and (np.diff(history) <= 0).all()
