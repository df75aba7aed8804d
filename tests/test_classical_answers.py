"""The solver against closed forms and limit analysis."""

import meshio
import numpy as np
import pytest
from dolfinx import cpp
from helpers import as_case, example, solve
from mpi4py import MPI

from umat_surrogate.cases.domain import Domain

ELASTIC = {"kind": "elastic", "young": 50_000, "poisson": 0.25}
OEDOMETRIC = 60_000
FRICTIONAL = {"kind": "mohr-coulomb", "young": 50_000, "friction": 30}


def test_prandtl(tmp_path):
    history, _ = solve(example("prandtl"), tmp_path)
    assert history["pressure"][-1] == pytest.approx(100 * (2 + np.pi), rel=0.02)


def test_reissner(tmp_path):
    case = example("reissner")
    case["stages"][0] |= {"steps": 12, "displace": {"footing": {"y": -0.012}}}
    history, _ = solve(case, tmp_path)
    np.testing.assert_allclose(1 + history["pressure"][-3:] / 10, 18.40, rtol=0.04)


@pytest.mark.parametrize(("name", "coefficient"), [("wall_active", 1 / 3), ("wall_passive", 3)])
def test_rankine(tmp_path, name, coefficient):
    case = example(name)
    case["materials"]["sand"] = {"law": FRICTIONAL | {"dilation": 30}, "unit_weight": 16, "k0": 0.7}
    thrust = solve(case, tmp_path)[0]["thrust"]
    assert thrust[0] == pytest.approx(52 * 0.7)
    assert thrust[-1] == pytest.approx(52 * coefficient, rel=0.03)


@pytest.mark.parametrize(("method", "refinement"), [("newton", 0.4), ("auto", 0.6)])
def test_vertical_cut(tmp_path, method, refinement):
    case = example("vertical_cut") | {"solver": {"method": method}}
    case["mesh"]["refinement"] = refinement
    history, run = solve(case, tmp_path)
    assert run.collapsed
    assert 0.1 + 9.9 * history["progress"][-1] == pytest.approx(6.69, rel=0.03)


def column(hypothesis="plane-strain", cell="triangle", **changes):
    """An elastic column, 4 m high, between smooth sides."""
    up, lines = "z" if hypothesis == "3d" else "y", [[0, 0.3], [1, 0.6]]
    mesh = {"x": lines, "y": lines, "cell": cell} | {up: [[0, 1], [3, 0.5], [4, 0.5]]}
    sides = {"left": ["x"], "right": ["x"]} | ({"front": ["y"], "back": ["y"]} if up == "z" else {})
    top = [0, 0, 4] if up == "z" else [0, 4]
    soil = {"law": ELASTIC, "unit_weight": 18, "saturated_unit_weight": 20, "k0": 0.5}
    return {
        "hypothesis": hypothesis,
        "mesh": mesh,
        "regions": {"lower": {up: [0, 3]}, "upper": {up: [3, 4]}},
        "supports": sides | {"bottom": [up]},
        "materials": {"soil": soil},
        "start": {"materials": {"all": "soil"}},
        "stages": [{"name": "load", "steps": 1, "pressures": {"top": 60}}],
        "monitors": {
            "top": {"kind": "displacement", "at": top, "direction": f"-{up}"},
            "below": {"kind": "displacement", "at": [*top[:-1], 3], "direction": f"-{up}"},
            "base": {"kind": "pressure", "boundary": "bottom", "direction": f"+{up}"},
        },
    } | changes


@pytest.mark.parametrize(
    ("hypothesis", "cell"),
    [
        *((h, c) for h in ("plane-strain", "axisymmetric") for c in ("triangle", "quadrilateral")),
        ("3d", "tetrahedron"),
        ("3d", "hexahedron"),
    ],
)
def test_patch(tmp_path, hypothesis, cell):
    """Inner nodes are moved at random, and every point must still have the exact stress."""

    case = column(hypothesis, cell)
    grid = Domain(as_case(case), MPI.COMM_SELF).mesh
    x, cells, dim = grid.geometry.x.copy(), grid.geometry.dofmaps[0], grid.geometry.dim
    inner = ((x > x.min(axis=0)) & (x < x.max(axis=0)))[:, :dim].all(axis=1)
    x[inner, :dim] += np.random.default_rng(0).uniform(-0.08, 0.08, (inner.sum(), dim))
    cells = cells[:, np.argsort(cpp.io.perm_vtk(grid.topology.cell_type, cells.shape[1]))]
    name = {"quadrilateral": "quad", "tetrahedron": "tetra"}.get(cell, cell)
    meshio.write(tmp_path / "patch.xdmf", meshio.Mesh(x, [(name, cells)]))
    case |= {"mesh": {"file": "patch.xdmf"}, "regions": {}}
    case["materials"]["soil"]["unit_weight"] = 0
    history, run = solve(case, tmp_path)
    exact = np.array([-20, -20, -20, 0, 0, 0]) - 40 * np.eye(6)[dim - 1]
    assert inner.any() and np.abs(run.analysis.points.fields()["stress"] - exact).max() < 1e-8
    assert history["top"][-1] == pytest.approx(60 * 4 / OEDOMETRIC, rel=1e-9)
    assert history["base"][-1] == pytest.approx(60)


def test_excavation_fill_and_water_move_a_column_as_in_one_dimension(tmp_path):
    stages = [
        {"name": "dig", "steps": 2, "excavate": ["upper"]},
        {"name": "fill", "steps": 2, "place": {"upper": "soil"}, "zero_displacements": True},
        {"name": "flood", "steps": 2, "water_level": 3, "zero_displacements": True},
    ]
    history, _ = solve(column(stages=stages), tmp_path)
    relief = 18 - (20 - 9.81)
    wanted = np.array([-18 * 3, 18 * 3, -relief * 3**2 / 2]) / OEDOMETRIC
    np.testing.assert_allclose(history["below"][[2, 4, 6]], wanted)
    np.testing.assert_allclose(history["base"][[0, 2, 4, 6]], [72, 54, 72, 72 - 3 * relief])
    assert np.isnan(history["top"][2])


@pytest.mark.parametrize(
    ("start", "ratio"),
    [({}, 0.5), ({"method": "gravity"}, 1 / 3), ({"overconsolidation": 3}, 1.5 - 2 / 3)],
)
def test_each_start_gives_its_lateral_stress(tmp_path, start, ratio):
    case = column(stages=[{"name": "wait", "steps": 1}])
    case["start"] |= start
    history, run = solve(case, tmp_path)
    points = run.analysis.points
    vertical = 18 * (points.x[:, 1] - 4)
    np.testing.assert_allclose(points.fields()["stress"][:, :2], np.outer(vertical, [ratio, 1]))
    assert not history["top"].any()


def test_a_propped_cantilever_has_its_moment_and_prop_force(tmp_path):
    prop = {"at": [0.2, 5], "pushes": "-x", "stiffness": 1e9}
    case = {
        "hypothesis": "plane-strain",
        "mesh": {"x": [[0, 0.2], [0.2, 0.2]], "y": [[0, 0.1], [5, 0.1]], "cell": "quadrilateral"},
        "supports": {"bottom": ["x", "y"]},
        "materials": {"wall": {"law": ELASTIC | {"young": 3e7, "poisson": 0}, "unit_weight": 0}},
        "start": {"materials": {"all": "wall"}},
        "stages": [
            {"name": "propped", "steps": 1, "props": {"a": prop}, "pressures": {"left": 8}},
            {"name": "free", "steps": 1, "remove_props": ["a"]},
            {"name": "jacked", "steps": 1, "props": {"a": prop | {"prestress": 10}}},
        ],
        "monitors": {
            "moment": {"kind": "bending-moment", "region": "all"},
            "prop": {"kind": "prop-force", "prop": "a"},
        },
    }
    history, _ = solve(case, tmp_path)
    np.testing.assert_allclose(history["prop"], [0, 15, 0, 10], rtol=0.01)
    np.testing.assert_allclose(history["moment"], [0, 25, 100, 50], rtol=0.01)


def test_multigrid_agrees_with_factorising_for_both_methods(tmp_path):
    case = example("square_footing")
    case["mesh"]["refinement"] = 0.6
    case["stages"][0] |= {"steps": 2, "displace": {"footing": {"x": 0, "y": 0, "z": -0.002}}}
    direct, *multigrid = (
        solve(case | {"solver": solver}, tmp_path)[0]["pressure"][-1]
        for solver in ({}, {"linear": "multigrid"}, {"linear": "multigrid", "method": "newton"})
    )
    assert multigrid == pytest.approx([direct, direct], rel=0.005)
