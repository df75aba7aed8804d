import numpy as np
import pytest
import ufl
from dolfinx import fem, mesh
from helpers import EXAMPLES, ISOTROPIC, run
from mpi4py import MPI

from umat_surrogate.core.launch import mpi_command
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.fem import GaussPoints, forms
from umat_surrogate.fem.one_element import one_element_triaxial
from umat_surrogate.mechanics.programmes import Triaxial


@pytest.mark.parametrize("void_ratio", [0.548, 0.658])
def test_one_element_equals_the_point_driver(sand, void_ratio):
    driver = PointDriver(sand, sand.initial_state(ISOTROPIC, void_ratio))
    history = driver.run(Triaxial().legs(ISOTROPIC[0]), every_step=True)
    strain, stress = one_element_triaxial(sand, ISOTROPIC[0], void_ratio, history.strain[:, 2])
    np.testing.assert_allclose(stress, history.stress, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(strain, history.strain, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("hypothesis", ["plane-strain", "axisymmetric", "3d"])
def test_stiffness_is_the_derivative_of_the_forces_and_trials_leave_no_trace(sand, hypothesis):
    comm, dim = MPI.COMM_SELF, 3 if hypothesis == "3d" else 2
    grid = mesh.create_unit_cube(comm, 1, 1, 1) if dim == 3 else mesh.create_unit_square(comm, 2, 2)
    space = fem.functionspace(grid, ("Lagrange", 2, (dim,)))
    points, increment = GaussPoints(space, hypothesis), fem.Function(space)
    points.fill(sand, ISOTROPIC[0], void_ratio=lambda x: 0.56 + 0.05 * x[0])
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    work, stiffness = forms.form(comm, [points.internal_work(v), points.stiffness(u, v)])

    def forces(values):
        increment.x.array[:] = values
        points.update(increment)
        return fem.assemble_vector(work).array.copy()

    at_rest = forces(0)
    base, nudge = np.random.default_rng(0).normal(size=(2, len(at_rest))) * [[2e-5], [1e-11]]
    change, moved = (forces(base + nudge) - forces(base - nudge)) / 2, forces(base)
    matrix = fem.assemble_matrix(stiffness).to_dense()
    assert np.abs(matrix @ nudge - change).max() < 1e-5 * np.abs(change).max()
    assert np.abs(matrix.T @ nudge - change).max() > 1e-2 * np.abs(change).max()
    points.rollback()
    np.testing.assert_array_equal(fem.assemble_vector(work).array, at_rest)
    forces(base)
    points.commit()
    np.testing.assert_array_equal(forces(0), moved)


def test_the_example_script_gives_the_same_on_one_rank_and_two():
    outputs = []
    for ranks in (1, 2):
        line, environment = mpi_command(ranks, str(EXAMPLES / "own_solver.py"))
        result = run(line, env=environment)
        assert result.returncode == 0, result.stderr
        outputs.append(result.stdout)
    assert outputs[0] == outputs[1] and "60 kPa" in outputs[0]
