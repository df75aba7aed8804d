import numpy as np
import pytest
from dolfinx import fem, mesh
from helpers import ISOTROPIC, example
from mpi4py import MPI
from scipy.special import hyp1f1

import umat_surrogate as us
from umat_surrogate.fem import GaussPoints


def void_ratio_changes(sand, length, bulge, wall=None):
    """In a strip 1 m long, after a squeeze that `bulge` shapes: x, and ln(1 + e) less its start."""
    cells = mesh.CellType.quadrilateral
    grid = mesh.create_rectangle(MPI.COMM_SELF, [[0, 0], [1, 0.04]], [50, 2], cells)
    space = fem.functionspace(grid, ("Lagrange", 2, (2,)))
    points, increment = GaussPoints(space, "plane-strain"), fem.Function(space)
    points.fill(sand, ISOTROPIC[0], void_ratio=0.6, length=length)
    if wall:
        points.empty(np.flatnonzero(abs(points.x[:: points.per_cell, 0] - wall) < 0.01))
    increment.interpolate(lambda x: [-1e-4 * bulge(x[0]), 0 * x[1]])
    points.update(increment, tangent=False)
    points.commit()
    return points.x[:, 0], np.log((1 + points.fields()["void_ratio"]) / 1.6) / -1e-4


@pytest.mark.parametrize("waves", [0, 2, 4])
def test_a_wave_is_damped_as_by_galavi_and_schweigers_weight(sand, waves):
    k, length = np.pi * waves, 0.1
    x, change = void_ratio_changes(sand, length, lambda x: x * np.sinc(waves * x))
    their_factor = hyp1f1(1.5, 1, -((k * length) ** 2) / 4)
    np.testing.assert_allclose(change, their_factor * np.cos(k * x), atol=0.02)


def test_the_average_does_not_reach_across_a_gap(sand):
    x, change = void_ratio_changes(sand, 0.2, lambda x: np.minimum(x, 0.5), wall=0.51)
    np.testing.assert_allclose(change[x < 0.5], 1, atol=1e-6)
    np.testing.assert_allclose(change[x > 0.52], 0, atol=1e-6)


def test_a_point_with_no_neighbour_within_the_length_keeps_its_own_value(sand):
    _, local = void_ratio_changes(sand, None, lambda x: np.sin(40 * x) / 40)
    _, averaged = void_ratio_changes(sand, 0.004, lambda x: np.sin(40 * x) / 40)
    np.testing.assert_allclose(averaged, local, atol=1e-9)


def test_a_length_takes_most_of_the_mesh_out_of_softening_on_any_ranks():
    def curve(refinement, length=None, ranks=1):
        case = example("biaxial")
        case["mesh"]["refinement"], case["stages"][0]["steps"] = refinement, 14
        for soil in case["materials"].values():
            soil["length"] = length
        return us.solve(case, ranks=ranks).history["deviator"]

    coarse = curve(0.5, 0.01)
    assert abs(curve(1, 0.01) - coarse).max() < 0.5 * abs(curve(1) - curve(0.5)).max()
    np.testing.assert_allclose(curve(0.5, 0.01, ranks=2), coarse, rtol=0.02)


def test_a_length_that_would_do_nothing_is_refused():
    case = example("prandtl")
    case["materials"]["clay"]["length"] = 0.1
    with pytest.raises(us.InputError, match=r"materials\.clay: a length is for learned sands"):
        us.solve(case)
