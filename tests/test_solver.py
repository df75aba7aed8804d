"""One answer whatever the solver's settings, and a collapse only where there is one."""

import numpy as np
import pytest
from helpers import (
    CLEAN_ENVIRONMENT,
    cli,
    command,
    example,
    footing_on_spheres,
    read_columns,
    run,
    solve,
    write_toml,
)
from test_classical_answers import ELASTIC, OEDOMETRIC, column

import umat_surrogate as us
from umat_surrogate.materials.classical import Classical

CLAY = {"kind": "mohr-coulomb", "young": 30_000, "poisson": 0.3, "cohesion": 15, "friction": 0}


def with_steps(case, factor):
    return case | {"stages": [s | {"steps": s["steps"] * factor} for s in case["stages"]]}


def coarse_footing(void_ratio):
    case = footing_on_spheres(void_ratio)
    case["mesh"]["refinement"] = 0.5
    case["stages"][0] |= {"steps": 8, "displace": {"footing": {"x": 0, "y": -0.04}}}
    return case


def coarse_quartz(relative_density):
    case = example("strip_footing")
    case["mesh"]["refinement"], case["stages"][0]["steps"] = 0.5, 10
    case["materials"]["sand"]["relative_density"] = relative_density
    return case


def coarse_excavation():
    case = example("excavation")
    case["mesh"]["refinement"] = 0.6
    case["stages"] = [stage | {"steps": 2} for stage in case["stages"]]
    return case


@pytest.mark.parametrize(
    "case",
    [
        coarse_quartz(0.85),
        coarse_quartz(0.25),
        coarse_footing(0.56),
        coarse_footing(0.66),
        coarse_excavation(),
    ],
    ids=["dense", "loose", "dense spheres", "loose spheres", "excavation"],
)
def test_more_steps_and_a_tighter_tolerance_give_the_same_monitors(tmp_path, case):
    default, _ = solve(case, tmp_path)
    finer, _ = solve(with_steps(case, 4), tmp_path)
    tighter, _ = solve(case | {"solver": {"tolerance": 0.001}}, tmp_path)
    assert tighter["unbalance"].max() <= 0.001
    for name in case["monitors"]:
        # Past a peak, the moment of each snap is a matter of chance.
        has_peaked = np.cumsum(np.diff(finer[name], prepend=0) < 0)[::4] > 0
        limit = np.where(has_peaked & (name == "pressure"), 0.05, 0.02) * abs(default[name]).max()
        assert (abs(finer[name][::4] - default[name]) <= limit).all(), name
        assert (abs(tighter[name] - default[name]) <= limit).all(), name


def test_a_lower_rate_takes_shorter_internal_steps(tmp_path):
    sizes = []
    for rate in (1, 0.25):
        case = coarse_footing(0.56) | {"solver": {"rate": rate}, "output": {"frames": 0}}
        case["stages"][0] |= {"steps": 1, "displace": {"footing": {"x": 0, "y": -0.002}}}
        sizes.append(1 / solve(case, tmp_path)[1].stepper.size)
    assert sizes[1] > 2 * sizes[0]


def strip_on_clay(width, far_load):
    """A strip 0.6 m wide on a block of clay, set in elastic ground that has a load of its own."""
    return {
        "hypothesis": "plane-strain",
        "mesh": {
            "x": [[0, 0.08], [0.3, 0.015], [3, 1], [width, width / 4]],
            "y": [[-width / 2, width / 6], [-3, 1], [0, 0.015]],
        },
        "boundaries": {"strip": {"x": [0, 0.3], "y": 0}, "far": {"x": [3, width], "y": 0}},
        "regions": {"block": {"x": [0, 3], "y": [-3, 0]}},
        "supports": {"left": ["x"], "right": ["x"], "bottom": ["x", "y"]},
        "materials": {
            "clay": {"law": CLAY, "unit_weight": 0},
            "rock": {"law": ELASTIC | {"young": 2e6}, "unit_weight": 0},
        },
        "start": {"materials": {"all": "rock", "block": "clay"}},
        "stages": [
            {
                "name": "load",
                "steps": 5,
                "pressures": {"strip": 120, "far": far_load},
                "until_collapse": True,
            }
        ],
    }


@pytest.mark.parametrize(("width", "far_load"), [(10, 0), (10, 5000), (1000, 500)])
def test_a_local_collapse_is_prandtls_beside_any_load(width, far_load):
    result = us.solve(strip_on_clay(width, far_load))
    assert result.collapsed and "collapsed after" in result.summary
    assert 120 * result.history["progress"].iloc[-1] == pytest.approx(15 * (2 + np.pi), rel=0.02)


def test_an_overload_is_not_recorded_beside_a_large_load(tmp_path):
    case = strip_on_clay(200, 2000)
    case["stages"] = [{"name": "load", "steps": 2, "pressures": {"strip": 81, "far": 2000}}]
    with pytest.raises(us.CollapseError, match="past step 1 of 2"):
        us.solve(case, tmp_path)
    assert read_columns(tmp_path / "history.csv")["progress"][-1] == 0.5


def test_a_dead_load_collapses_sand_where_a_pushed_footing_peaks():
    case = coarse_footing(0.56)
    peak = us.solve(with_steps(case, 2)).history["pressure"].max()
    load = {"rigid": {"footing": ["x", "y"]}, "pressures": {"footing": 500}}
    case["stages"] = [{"name": "load", "steps": 5, "until_collapse": True, **load}]
    del case["monitors"]["pressure"]
    assert 500 * us.solve(case).history["progress"].iloc[-1] == pytest.approx(peak, rel=0.02)


def elastic_until_collapse():
    return column(
        stages=[{"name": "a", "steps": 4, "pressures": {"top": 60}, "until_collapse": True}]
    )


def test_an_elastic_body_does_not_collapse():
    result = us.solve(elastic_until_collapse())
    assert not result.collapsed and result.history["progress"].iloc[-1] == 1


def test_a_solver_that_runs_out_of_memory_fails_and_then_goes_on(tmp_path):
    case = elastic_until_collapse()
    case["mesh"]["refinement"] = 12
    path = write_toml(tmp_path / "case.toml", case)
    starved = (
        "-elastic_pc_type lu -elastic_pc_factor_mat_solver_type mumps -elastic_mat_mumps_icntl_23 1"
    )
    result = run(
        command("solve", path, "--out", tmp_path),
        env=CLEAN_ENVIRONMENT | {"PETSC_OPTIONS": starved},
    )
    assert result.returncode == 1 and "ran out of memory" in result.stderr, result.stderr
    assert "collapse" not in result.stderr + result.stdout and "Traceback" not in result.stderr
    assert "did not collapse" in cli("solve", path, "--out", tmp_path)


def faulty_past(monkeypatch, strain, fault):
    """From a volumetric strain on, the elastic law's stress goes through `fault`."""
    update = Classical.update

    def faulty(self, state, increment, tangent=True):
        step = update(self, state, increment, tangent)
        if np.any(increment) and (step.state.variables[:, 6] < -strain).any():
            step.stress[:] = fault(step.stress)
        return step

    monkeypatch.setattr(Classical, "update", faulty)


def no_stress(stress):
    raise us.ConvergenceError("the law gave no finite stress")


def noisy(stress, rng=np.random.default_rng(0)):  # noqa: B008
    return stress * rng.uniform(0.5, 1.5, stress.shape)


@pytest.mark.parametrize(("fault", "cause"), [(no_stress, "no finite stress"), (noisy, "stalled")])
def test_a_faulty_material_is_a_failure_that_keeps_its_checkpoint(
    tmp_path, monkeypatch, fault, cause
):
    with monkeypatch.context() as patch:
        faulty_past(patch, 0.6 * 60 / OEDOMETRIC, fault)
        with pytest.raises(us.ConvergenceError, match=f"failed .* step 2 of 4: .*{cause}") as error:
            us.solve(elastic_until_collapse(), tmp_path)
    assert not isinstance(error.value, us.CollapseError)
    case = elastic_until_collapse() | {"solver": {"method": "newton"}}
    history = us.solve(case, tmp_path).history
    assert list(history["method"]) == ["none", "anderson", "anderson", "newton", "newton"]
    np.testing.assert_allclose(history["top"], np.linspace(0, 60 * 4 / OEDOMETRIC, 5), atol=1e-9)


def capped_column(**stage):
    """Its top is rigid. With no Poisson's ratio, each strip of it is a spring of its own."""
    case = column("plane-strain", "quadrilateral")
    case["mesh"]["x"] = [[0, 0.25], [0.25, 0.25], [0.75, 0.25], [1, 0.25]]
    case["materials"]["soil"] = {"law": ELASTIC | {"poisson": 0}, "unit_weight": 0}
    case["stages"] = [{"name": "load", "steps": 1, "rigid": {"top": ["y"]}, **stage}]
    return case


@pytest.mark.parametrize("solver", [{}, {"method": "newton"}, {"linear": "multigrid"}])
def test_a_prop_on_a_rigid_boundary_reports_its_whole_force(solver):
    ground, prop = 50_000 / 4, {"at": [1, 4], "pushes": "+y", "stiffness": 30_000}
    case = capped_column(pressures={"top": 100}, props={"a": prop}) | {"solver": solver}
    case["monitors"]["prop"] = {"kind": "prop-force", "prop": "a"}
    last = us.solve(case).history.iloc[-1]
    assert last["top"] == pytest.approx(100 / (ground + 30_000), rel=2e-3)
    assert last["prop"] == pytest.approx(100 * 30_000 / (ground + 30_000), rel=2e-3)


@pytest.mark.parametrize("dug", [[0.75, 1], [0.25, 0.75]])
def test_a_rigid_boundary_moves_as_one_when_part_of_it_is_dug_out(dug):
    case = capped_column(excavate=["trench"], pressures={"corner": 100})
    case["regions"]["trench"], case["boundaries"] = {"x": dug}, {"corner": {"x": [0, 0.25], "y": 4}}
    area = 1 - np.ptp(dug)
    assert us.solve(case).history["top"].iloc[-1] == pytest.approx(25 * 4 / 50_000 / area)


def test_one_held_part_of_a_rigid_boundary_carries_all_of_it():
    case = capped_column(displace={"corner": {"y": -0.004}})
    case["boundaries"] = {"corner": {"x": [0.75, 1], "y": 4}}
    case["monitors"]["jack"] = {"kind": "force", "boundary": "corner", "direction": "-y"}
    last = us.solve(case).history.iloc[-1]
    assert [last["top"], last["jack"]] == pytest.approx([0.004, 50])


@pytest.mark.parametrize("ranks", [1, 2])
def test_multigrid_serves_dug_cells_and_rigid_boundaries(ranks):
    case = column("3d", "tetrahedron")
    case["regions"]["pit"] = {"x": [0, 1], "z": [3, 4]}
    case["stages"] = [
        {"name": "load", "steps": 1, "pressures": {"top": 60}, "rigid": {"top": ["z"]}},
        {"name": "dig", "steps": 1, "excavate": ["pit"]},
    ]
    history = us.solve(case | {"solver": {"linear": "multigrid"}}, ranks=ranks).history
    wanted = np.array([60 * 3, -18 * 3]) / OEDOMETRIC
    np.testing.assert_allclose(history["below"][1:], wanted, rtol=2e-3)
