"""The strip footing on the surrogate, through the command line."""

import meshio
import numpy as np
import pytest
from helpers import (
    EXAMPLES,
    ROOT,
    cli,
    cli_error,
    example,
    footing_on_spheres,
    read_columns,
    solve,
    write_toml,
)

import umat_surrogate as us
from umat_surrogate.data.sequences import read_sequences

pytestmark = pytest.mark.xdist_group("footing")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, cli("demo", "--out", folder)


def test_the_demo_finishes_the_footing_in_balance(demo):
    folder, printed = demo
    history = read_columns(folder / "footing" / "history.csv")
    assert history["settlement"][-1] == pytest.approx(0.2)
    assert history["unbalance"].max() <= 0.01
    rising = history["pressure"][: history["pressure"].argmax() + 1]
    assert (np.diff(rising) > 0).all() and history["pressure"][-1] < 0.98 * rising[-1]
    pictures = list(folder.rglob("*.png"))
    assert len(pictures) == 3 and all(str(picture) in printed for picture in pictures)
    fields = meshio.read(folder / "footing" / "fields" / "0010-0.vtu").cell_data
    assert set(fields) == {"stress", "p", "q", "void_ratio", "shear_strain", "fabric", "range"}


def test_the_demo_runs_the_example():
    shipped = ROOT / "umat_surrogate" / "assets" / "strip_footing.toml"
    assert shipped.read_bytes() == (EXAMPLES / "strip_footing.toml").read_bytes()


@pytest.mark.parametrize(("rate", "limit"), [(1, 0.01), (0.5, 0.02)])
def test_the_peak_does_not_depend_on_the_ranks_or_the_rate(demo, tmp_path, rate, limit):
    case = example("strip_footing") | {"solver": {"rate": rate}}
    peak = read_columns(demo[0] / "footing" / "history.csv")["pressure"].max()
    assert solve(case, tmp_path)[0]["pressure"].max() == pytest.approx(peak, rel=limit)


def test_the_footing_on_spheres_has_its_capacity(tmp_path):
    """Release 0.1.0, with another solver, found 250 kPa on the same mesh."""
    case = footing_on_spheres()
    case["stages"][0] |= {"steps": 30, "displace": {"footing": {"x": 0, "y": -0.03}}}
    assert solve(case, tmp_path)[0]["pressure"].max() == pytest.approx(247, rel=0.015)


def test_the_footing_on_quartz_sand_lies_between_its_classical_capacities(demo):
    """Those of its critical and its peak angle in plane strain, with Vesić's factors."""
    push = {"stress": {"11": 0}, "strain": {"33": 0.25}, "records": 100}
    test = {"kind": "path", "segments": [push]}
    table = us.element_test({"law": "quartz-sand", "relative_density": 0.8, "test": test})
    sines = (table["stress_33"] - table["stress_11"]) / (table["stress_33"] + table["stress_11"])
    sine = np.array([sines.iloc[-1], sines.max()])
    tangent = np.tan(np.arcsin(sine))
    nq = np.exp(np.pi * tangent) * (1 + sine) / (1 - sine)
    critical, peak = 5 * (nq - 1) + 16 * (nq + 1) * tangent
    capacity = read_columns(demo[0] / "footing" / "history.csv")["pressure"].max()
    assert critical < capacity < peak
    assert capacity == pytest.approx(1565, rel=0.03)


def test_audit_replays_the_paths_in_the_dem(demo):
    results = demo[0] / "footing"
    assert "On 1 of 1 paths" in cli("audit", results, "--points", 1, "--repeats", 1, "--skip", 2)
    (replay,), path = (
        read_sequences(next(results.glob("audit/*.h5"))),
        read_sequences(results / "paths.h5")[2],
    )
    np.testing.assert_allclose(replay.stress[0], path.stress[0], atol=0.02 * abs(path.stress[0, 1]))
    assert read_columns(next(results.glob("audit/quartz-sand-*.csv")))["stress_error"][0] < 25


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unit_wieght": 16}, "Did you mean 'unit_weight'"),
        ({"law": "sand-rnn"}, "Unknown model"),
        ({"void_ratio": [[-4, 0.9], [-3, 0.58]]}, "materials.sand: The void ratio"),
        ({"k0": 0.01}, "beyond any strength"),
    ],
)
def test_bad_input_gets_one_message_on_two_ranks_and_overwrites_nothing(tmp_path, change, message):
    case = footing_on_spheres()
    case["materials"]["sand"] |= change
    (tmp_path / "history.csv").write_text("kept")
    path = write_toml(tmp_path / "case.toml", case)
    assert message in cli_error("solve", path, "--out", tmp_path, "--ranks", 2)
    assert (tmp_path / "history.csv").read_text() == "kept"


def test_a_load_that_cannot_be_carried_fails_and_keeps_its_steps(tmp_path):
    case = footing_on_spheres()
    case["mesh"]["refinement"] = 0.4
    case["stages"] = [{"name": "load", "steps": 4, "pressures": {"footing": 600}}]
    del case["monitors"]["pressure"]
    message = cli_error("solve", write_toml(tmp_path / "case.toml", case), "--out", tmp_path)
    assert "stage 'load' past step 1 of 4" in message
    assert read_columns(tmp_path / "history.csv")["progress"][-1] == 0.25
