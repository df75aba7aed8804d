import numpy as np
import pytest
from helpers import ISOTROPIC, as_case, cli, example, read_columns, solve, write_toml
from mpi4py import MPI
from scipy.optimize import brentq
from test_classical_answers import OEDOMETRIC, column

from umat_surrogate import InputError
from umat_surrogate.cases.run import Run
from umat_surrogate.core.errors import Interrupted
from umat_surrogate.mechanics.tensors import pressure

PERMEABILITY = 1e-6
SECONDS_PER_TV = 4**2 * 9.81 / (PERMEABILITY * OEDOMETRIC)


def wet_column(hypothesis, cell, *factors):
    """Loaded undrained, and then left to drain through its top until each time factor."""
    case, up = column(hypothesis, cell), "z" if hypothesis == "3d" else "y"
    case["mesh"] |= {"x": [[0, 1], [1, 1]], "y": [[0, 1], [1, 1]]} | {
        up: [[0, 0.5], [3, 0.2], [4, 0.05]]
    }
    case["materials"]["soil"] |= {"permeability": PERMEABILITY, "void_ratio": 0.6}
    case["start"]["water_level"] = 4
    case["stages"] = [
        {"name": "load", "steps": 1, "pressures": {"top": 6}, "drainage": "undrained"}
    ]
    case["stages"] += [
        {"name": "wait", "steps": 4, "drainage": "consolidating", "drains": ["top"], "duration": t}
        for t in (SECONDS_PER_TV * np.diff(factors, prepend=0)).tolist()
    ]
    case["monitors"]["outflow"] = {"kind": "outflow"}
    return case | {"water": {"bulk_modulus": 1e11}}


@pytest.mark.parametrize(
    ("hypothesis", "cell"),
    [("plane-strain", "triangle"), ("axisymmetric", "quadrilateral"), ("3d", "hexahedron")],
)
def test_terzaghi(tmp_path, hypothesis, cell):
    history, _ = solve(wet_column(hypothesis, cell, 0.197, 0.848), tmp_path)
    degree = history["top"] / (6 * 4 / OEDOMETRIC)
    np.testing.assert_allclose(degree[[1, 5, 9]], [0, 0.5, 0.9], rtol=0.01, atol=1e-6)
    np.testing.assert_allclose(history["time"][[5, 9]] / SECONDS_PER_TV, [0.197, 0.848])
    area = np.pi if hypothesis == "axisymmetric" else 1
    np.testing.assert_allclose(history["outflow"] / area, history["top"], rtol=1e-3, atol=1e-9)


def test_mandel(tmp_path):
    poisson, young = 0.2, 10_000
    soil = {"law": {"kind": "elastic", "young": young, "poisson": poisson}, "void_ratio": 0.6}
    soil |= {"unit_weight": 9.81, "saturated_unit_weight": 9.81, "permeability": PERMEABILITY}
    seconds = 9.81 / PERMEABILITY / (young * (1 - poisson) / (1 + poisson) / (1 - 2 * poisson))
    load = {"pressures": {"top": 2}, "rigid": {"top": ["y"]}, "drainage": "undrained"}
    wait = {"drainage": "consolidating", "drains": ["right"], "duration": 0.2 * seconds}
    case = {
        "hypothesis": "plane-strain",
        "mesh": {"x": [[0, 0.06], [1, 0.02]], "y": [[0, 0.5], [0.5, 0.5]], "cell": "quadrilateral"},
        "supports": {"left": ["x"], "bottom": ["y"]},
        "materials": {"soil": soil},
        "start": {"materials": {"all": "soil"}, "water_level": 1},
        "stages": [{"name": "load", "steps": 1, **load}, {"name": "wait", "steps": 20, **wait}],
        "monitors": {"centre": {"kind": "pore-pressure", "at": [0, 0]}},
        "water": {"bulk_modulus": 1e11},
    }
    history, _ = solve(case, tmp_path)
    ratio = (1 - poisson) / (0.5 - poisson)
    a = np.array(
        [
            brentq(lambda a: np.tan(a) - ratio * a, k * np.pi + 0.1, (k + 0.5) * np.pi - 1e-9)
            for k in range(60)
        ]
    )
    weights = 2 * np.sin(a) * (1 - np.cos(a)) / (a - np.sin(a) * np.cos(a))
    exact = np.exp(-np.outer(history["time"][2:] / seconds, a**2)) @ weights
    assert history["centre"][1] == pytest.approx(1, rel=1e-4)
    assert history["centre"].max() == pytest.approx(1.107, rel=0.01)
    np.testing.assert_allclose(history["centre"][2:], exact, rtol=0.01)


@pytest.mark.parametrize("cell", ["triangle", "quadrilateral"])
@pytest.mark.parametrize("factor", [1e-9, 1e-6, 1e-4])
def test_the_first_steps_do_not_oscillate(tmp_path, cell, factor):
    water = solve(wet_column("plane-strain", cell, factor), tmp_path)[1].analysis.water
    for side in (0, 1):
        on_side = np.isclose(water.nodes.x[:, 0], side)
        downwards = water.settled.pressure[on_side][np.argsort(-water.nodes.x[on_side, 1])] / 6
        assert downwards[0] == 0 and downwards.max() < 1.01 and np.diff(downwards).min() > -0.01


def test_a_drained_stage_lets_the_pressure_go(tmp_path):
    case = wet_column("plane-strain", "triangle")
    case["stages"].append({"name": "long after", "steps": 2})
    assert solve(case, tmp_path)[0]["top"][-1] == pytest.approx(6 * 4 / OEDOMETRIC)


def test_one_undrained_element_equals_the_point_until_it_cavitates(sand, tmp_path):
    soil = {"law": "sand-gru", "void_ratio": 0.55, "k0": 1, "permeability": 1e-5}
    squeeze = {"steps": 60, "displace": {"top": {"y": -0.012}}, "drainage": "undrained"}
    case = {
        "hypothesis": "axisymmetric",
        "mesh": {"x": [[0, 1], [1, 1]], "y": [[0, 1], [1, 1]], "cell": "quadrilateral"},
        "supports": {"left": ["x"], "bottom": ["y"]},
        "materials": {"sand": soil | {"unit_weight": 9.81, "saturated_unit_weight": 9.81}},
        "start": {
            "materials": {"all": "sand"},
            "water_level": 1,
            "surcharge": 100,
            "pressures": {"right": 100},
        },
        "stages": [{"name": "shear", **squeeze}],
        "monitors": {
            "q": {"kind": "pressure", "boundary": "top", "direction": "-y"},
            "u": {"kind": "pore-pressure", "at": [0, 1]},
        },
        "water": {"bulk_modulus": 1e12},
        "solver": {"tolerance": 1e-5},
    }
    history, run = solve(case, tmp_path)
    state, rows = sand.initial_state(ISOTROPIC, 0.55), []
    for _ in range(60):
        state = sand.update(state, [[1e-4, -2e-4, 1e-4, 0, 0, 0]]).state
        q = state.stress[0, 0] - state.stress[0, 1]
        rows.append([q, 100 + q / 3 - pressure(state.stress[0])])
    q, u = np.transpose(rows)
    before = np.flatnonzero(u > -100)
    assert 3 < len(before) < 40
    np.testing.assert_allclose(history["q"][1 + before], q[before], rtol=1e-5)
    np.testing.assert_allclose(history["u"][1 + before], u[before], atol=1e-3)
    assert history["u"].min() == pytest.approx(-100) and history["q"][-1] < 0.5 * q[-1]
    # All that the sand has dilated since then is vapour.
    points, vapour = run.analysis.points, run.analysis.water.settled.vapour
    assert vapour.sum() == pytest.approx(
        points.volumes @ points.total_strain[:, :3].sum(1), rel=1e-6
    )


def coarse_footing(**stage):
    case = example("saturated_footing")
    case["mesh"]["refinement"] = 0.6
    case["stages"][0] |= {"steps": 5, "displace": {"footing": {"x": 0, "y": -0.005}}} | stage
    return case


def test_three_rates_span_the_undrained_and_drained_limits(tmp_path):
    def last(case):
        history, _ = solve(case, tmp_path)
        assert history["unbalance"].max() <= 0.01
        return history["pressure"][-1]

    fast, middle, slow = (last(coarse_footing(duration=t)) for t in (1e-4, 1, 1e3))
    limits = [coarse_footing(drainage=kind) for kind in ("undrained", "drained")]
    for case in limits:
        del case["stages"][0]["duration"], case["stages"][0]["drains"], case["monitors"]["water"]
    assert [fast, slow] == pytest.approx(list(map(last, limits)), rel=0.04)
    assert min(fast, slow) * 0.97 < middle < max(fast, slow) * 1.03


def test_the_saturated_footing_is_the_same_on_two_ranks(tmp_path):
    wanted, _ = solve(coarse_footing(), tmp_path)
    cli("solve", write_toml(tmp_path / "a.toml", coarse_footing()), "--out", tmp_path, "--ranks", 2)
    np.testing.assert_allclose(
        read_columns(tmp_path / "history.csv")["pressure"], wanted["pressure"], rtol=1e-3, atol=1e-9
    )


def test_a_run_with_water_resumes_on_two_ranks(tmp_path):
    case = wet_column("plane-strain", "triangle", 0.2) | {"output": {"checkpoint_seconds": 0}}
    wanted, _ = solve(case, tmp_path / "whole")

    def stop_half_way(done, *_):
        if done == 4:
            raise Interrupted

    with pytest.raises(Interrupted):
        Run(as_case(case), tmp_path, MPI.COMM_SELF, stop_half_way).solve(fresh=True)
    assert (tmp_path / "checkpoint").exists()
    cli("solve", write_toml(tmp_path / "case.toml", case), "--out", tmp_path, "--ranks", 2)
    for name in ("top", "outflow"):
        np.testing.assert_allclose(
            read_columns(tmp_path / "history.csv")[name], wanted[name], rtol=1e-7, atol=1e-13
        )


def test_permeability_comes_from_a_grading_and_follows_the_porosity(tmp_path):
    from umat_surrogate import permeability

    curve = {"sizes_mm": [0.063, 0.125, 0.25, 0.5, 1], "percent_passing": [1, 8, 55, 95, 100]}
    case = wet_column("plane-strain", "triangle")
    case["materials"]["soil"]["permeability"] = curve | {"temperature_c": 20}
    case["stages"].append({"name": "squeeze", "steps": 1, "pressures": {"top": 1200}})
    run = solve(case, tmp_path)[1]
    e = 1.6 * np.exp(-1200 / OEDOMETRIC) - 1
    first = permeability.predict(**curve, porosity=0.375, temperature_c=20)
    _, _, found = run.analysis.pores.properties(run.sites[-1])
    np.testing.assert_allclose(found, first * (e / 0.6) ** 3 * 1.6 / (1 + e))


def test_an_undrained_stage_with_no_water_is_refused(tmp_path):
    case = wet_column("plane-strain", "triangle")
    del case["start"]["water_level"]
    with pytest.raises(InputError, match="no soil is under a water_level"):
        solve(case, tmp_path)
