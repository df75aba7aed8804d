import numpy as np
import pytest
from helpers import ROOT, cli, cli_error, read_columns

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import write_table
from umat_surrogate.data.import_settings import ImportSettings
from umat_surrogate.forecasting.curves import STRAINS, read_tests
from umat_surrogate.forecasting.fitting import PLANS, Plan, fit
from umat_surrogate.forecasting.forecaster import INPUTS, WINDOW, read_forecaster
from umat_surrogate.forecasting.network import KINDS
from umat_surrogate.forecasting.scores import scores
from umat_surrogate.workflows.forecast import HEADINGS, run_forecast

pytestmark = pytest.mark.xdist_group("forecast")


@pytest.fixture(scope="module")
def split():
    return read_tests("tests").split()


def test_the_200_tests_are_drained_and_no_packing_is_on_two_sides(split):
    assert [part.curves.shape for part in split] == [(140, 301, 4), (30, 301, 4), (30, 301, 4)]
    packings = [{name.rpartition("-")[0] for name in part.names} for part in split]
    assert len(set.union(*packings)) == sum(map(len, packings)) == 40
    assert set(read_tests("repeats").names) == set(split[2].names)
    for part in split:
        lateral = part.curves[..., 1] - part.curves[..., 0] / 3
        assert np.abs(lateral / part.indices[:, 4:] - 1).max() < 0.02


@pytest.mark.parametrize("name", PLANS)
def test_the_shipped_scaling_is_of_the_training_tests_alone(split, name):
    bounds = read_forecaster(name).bounds
    np.testing.assert_array_equal(bounds[0, :5], split[0].indices.min(axis=0))
    np.testing.assert_array_equal(bounds[1, -1], split[0].curves[..., 3].max())


@pytest.mark.parametrize("kind", KINDS)
def test_the_shipped_forecasters_on_the_test_split(split, kind):
    test = split[2]
    blind = read_forecaster(f"{kind}-blind").blind(test.indices)
    warm = read_forecaster(f"{kind}-steadied").continued(test.indices, test.curves[:, :WINDOW])
    assert min(scores(blind, test.curves)["R2"][:3]) > 0.94
    assert min(scores(warm, test.curves)["R2"][:3]) > 0.94


def test_a_one_step_forecast_cannot_see_the_record_that_it_predicts(split):
    test, network = split[2][:1], read_forecaster("gru")
    changed = test.curves.copy()
    changed[:, 100:] *= 1.1
    before, after = (network.one_step(test.indices, x)[0] for x in (test.curves, changed))
    assert np.array_equal(before[:101], after[:101]) and not np.allclose(before[101], after[101])
    following = network.continued(test.indices, test.curves[:, :100])[0, 100]
    np.testing.assert_allclose(following, before[100], rtol=1e-4)


@pytest.mark.parametrize("plan", [Plan("lstm", 5, 4, 64, 1e-2), Plan("gru", 0, 40, 10, 1e-2)])
def test_training_lowers_the_error(split, plan):
    fitted = fit(plan, split[0][::14], split[1][:2], lambda *_: None)
    assert fitted.bounds.shape == (2, INPUTS + (4 if plan.window else 3))
    assert fitted.losses[-1, 1] < 0.7 * fitted.losses[0, 1]


def start_file(path, test, records=60, q_factor=1, with_fabric=True):
    q, p, volume, fabric = test.curves[0, :records].T
    columns = {
        "Axial strain (%)": 100 * STRAINS[:records], "Volumetric strain (%)": 100 * volume,
        "q (kPa)": q_factor * q, "p' (kPa)": p + (q_factor - 1) * q / 3,
    }  # fmt: skip
    write_table(path, columns | ({"Anisotropy": fabric} if with_fabric else {}))
    return path


def options(indices):
    names = ("--void-ratio", "--fabric", "--d50", "--uniformity", "--pressure")
    return [word for pair in zip(names, indices, strict=True) for word in pair]


def test_the_command_continues_a_measured_start(split, tmp_path):
    test = split[2][7:8]
    start = start_file(tmp_path / "start.csv", test)
    cli("forecast", *options(test.indices[0]), "--start", start, "--out", tmp_path)
    found = read_columns(tmp_path / "forecast.csv")
    wanted = read_forecaster("gru-steadied").continued(test.indices, test.curves[:, :60])[0]
    wanted[:, 1] = test.indices[0, 4] + wanted[:, 0] / 3
    np.testing.assert_allclose(np.transpose([found[k] for k in HEADINGS]), wanted, 1e-3, 1e-5)


def test_a_start_needs_no_fabric(split, tmp_path):
    test = split[2][7:8]
    start = start_file(tmp_path / "start.csv", test, with_fabric=False)
    run_forecast(test.indices[0].tolist(), "gru", start, ImportSettings(), False, tmp_path)
    q = read_columns(tmp_path / "forecast.csv")["q (kPa)"]
    assert q.mean() == pytest.approx(test.curves[0, :, 0].mean(), rel=0.1)


@pytest.mark.parametrize(
    ("change", "pressure", "message"),
    [({"records": 30}, 1, "2.2%"), ({"q_factor": 1.3}, 1, "times that"), ({}, 2, "cell pressure")],
)
def test_a_start_that_does_not_fit_is_refused(split, tmp_path, change, pressure, message):
    test = split[2][:1]
    start = start_file(tmp_path / "start.csv", test, **change)
    indices = (test.indices[0] * [1, 1, 1, 1, pressure]).tolist()
    with pytest.raises(InputError, match=message):
        run_forecast(indices, "gru", start, ImportSettings(), False, tmp_path)
    assert not (tmp_path / "forecast.csv").exists()


def test_the_glass_beads_are_outside_the_training_range(tmp_path):
    beads = ["forecast", *options([0.49, 0.003, 0.4, 1.29, 500]), "--out", tmp_path]
    assert "void ratio = 0.49 is outside" in cli_error(*beads)
    assert "Extrapolated: Cu = 1.29" in cli(*beads, "--extrapolate")


def test_reproduce_writes_the_figures_that_the_docs_give(tmp_path):
    printed = cli("reproduce", "recurrent-forecast", "--out", tmp_path)
    assert len(list(tmp_path.rglob("*.png"))) == 11

    def q_scores(text):
        row = next(line for line in text.splitlines() if line.startswith("| blind, GRU"))
        return [float(cell.split(",")[0]) for cell in row.split("|")[2:-1]]

    documented = (ROOT / "docs" / "forecasts.md").read_text("utf-8")
    assert q_scores(printed) == pytest.approx(q_scores(documented), abs=0.011)
