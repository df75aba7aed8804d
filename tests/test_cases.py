"""Case files, users' meshes, and the examples on the surrogate."""

import numpy as np
import pytest
from helpers import ROOT, as_case, cli, example, read_columns, solve, write_toml
from mpi4py import MPI

import umat_surrogate as us
from umat_surrogate import InputError
from umat_surrogate.cases.analysis import Analysis


@pytest.mark.parametrize(
    "name", ["circular_footing", "square_footing", "biaxial", "wall_active", "wall_passive"]
)
def test_a_coarse_example_finishes_in_balance(tmp_path, name):
    case = example(name)
    case["mesh"]["refinement"] = 0.5
    history, _ = solve(case, tmp_path)
    assert history["progress"][-1] == 1 and history["unbalance"].max() <= 0.01


def test_a_wider_excavation_has_no_looser_test_of_equilibrium(tmp_path):
    """The same residual must count for as much, however much ground there is around it."""
    scales, moments = [], []
    for width, depth in ((25, 18), (50, 36)):
        case = example("excavation")
        case["materials"]["sand"] |= {"law": "sand-gru", "relative_density": 0.65, "k0": 0.7}
        case["mesh"]["x"][-1], case["mesh"]["y"][0] = [width, 3], [-depth, 2.5]
        history, run = solve(case, tmp_path)
        assert history["unbalance"].max() <= 0.01 and history["strut"][-1] > 30
        now = run.system.now
        scales.append(np.linalg.norm(now.forces + now.residual - run.system.loading.first_forces))
        moments.append(history["moment"][-1])
    assert scales[1] <= 1.05 * scales[0]
    assert moments[1] == pytest.approx(moments[0], rel=0.15)


@pytest.mark.parametrize(("name", "ranks"), [("ascii-4", 1), ("binary-4", 2), ("ascii-2", 2)])
def test_a_thick_cylinder_from_gmsh_has_lames_displacement(tmp_path, name, ranks):
    case = {
        "hypothesis": "plane-strain",
        "mesh": {"file": str(ROOT / "tests" / "data" / f"ring-{name}.msh")},
        "supports": {"floor": ["y"], "side wall": ["x"]},
        "materials": {"a": {"law": {"kind": "elastic", "young": 1e5}, "unit_weight": 0}},
        "start": {"materials": {"ring again": "a"}},
        "stages": [{"name": "inflate", "steps": 1, "pressures": {"bore": 100}}],
        "monitors": {"bore": {"kind": "displacement", "at": [1, 0], "direction": "+x"}},
    }
    cli("solve", write_toml(tmp_path / "a.toml", case), "--out", tmp_path, "--ranks", ranks)
    lame = 100 * 1.3 / 1e5 * (0.4 + 4) / 3
    assert read_columns(tmp_path / "history.csv")["bore"][-1] == pytest.approx(lame, rel=0.005)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"supports": {"lfet": ["x"]}}, "no boundary 'lfet'. The choices are: left, right"),
        ({"supports": {"left": ["x"]}}, "free to move"),
        ({"boundaries": {"footing": {"x": [0, 0.47], "y": 0}}}, "cuts through cells"),
        ({"start": {"materials": {"all": "clay"}}}, "no material 'clay'"),
        ({"start": {"materials": {"all": "sand"}, "water_level": -1}}, "saturated_unit_weight"),
        ({"start": {"materials": {"all": "sand"}, "pressures": {"footing": 90}}}, "K0 stress"),
        ({"monitors": {"a": {"kind": "prop-force", "prop": "b"}}}, "monitors.a: there is no prop"),
        ({"solver": {"method": "relaxation"}}, "solver.method: Input should be 'auto' or 'newton'"),
        ({"stages": [{"name": "a", "displace": {"footing": {"y": -20}}}]}, "larger than the mesh"),
        ({"mesh": {"file": "missing.msh"}}, "no file"),
        ({"mesh": {"x": [[0, 1e-5], [5, 1e-5]], "y": [[0, 1e-5], [5, 1e-5]]}}, "over the limit"),
        ({"hypothesis": "3d"}, "needs 3 axes"),
    ],
)
def test_a_faulty_case_is_refused_before_any_solving(change, message):
    with pytest.raises(InputError, match=message):
        Analysis(as_case(example("strip_footing") | change), MPI.COMM_SELF).begin_stage(0)


def test_a_learned_sand_starts_from_its_relative_density_and_its_own_k0():
    case, sand = example("strip_footing"), us.load("quartz-sand")
    case["materials"]["sand"]["relative_density"] = [[-6, 0.9], [0, 0.3]]
    analysis = Analysis(as_case(case), MPI.COMM_SELF)
    analysis.begin_stage(0)
    fields, density = analysis.points.fields(), 0.3 - 0.1 * analysis.points.x[:, 1]
    densest, loosest = sand.model.void_ratio_limits()
    np.testing.assert_allclose(fields["void_ratio"], loosest - density * (loosest - densest))
    ratios = fields["stress"][:, 0] / fields["stress"][:, 1]
    np.testing.assert_allclose(ratios, sand.at_rest_ratio(relative_density=density))
    assert 0.3 < ratios.min() < ratios.max() < 0.55


def test_a_fault_in_the_last_stage_is_found_first():
    case = example("excavation")
    case["stages"][-1]["excavate"] = ["third-lift"]
    with pytest.raises(InputError, match=r"stages\[4\].excavate: .*second-lift"):
        Analysis(as_case(case), MPI.COMM_SELF)
