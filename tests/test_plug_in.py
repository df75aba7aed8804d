import numpy as np
import pytest
import ufl
from dolfinx import fem, mesh
from helpers import EXAMPLES, ISOTROPIC, run
from mpi4py import MPI

import umat_surrogate as us
from umat_surrogate.core.launch import mpi_command
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.fem import GaussPoints, Solver, forms
from umat_surrogate.fem.one_element import one_element_triaxial
from umat_surrogate.materials.classical import Elastic, MohrCoulomb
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


def printed(script, ranks):
    line, environment = mpi_command(ranks, str(EXAMPLES / script))
    result = run(line, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_users_own_newton_loop_gives_the_same_on_one_rank_and_two():
    assert "60 kPa" in (alone := printed("own_newton.py", 1))
    assert printed("own_newton.py", 2) == alone


def test_the_solver_takes_a_users_footing_past_its_peak_on_one_rank_and_two():
    alone, shared = (
        np.array([float(line.split()[2]) for line in printed("own_solver.py", ranks).splitlines()])
        for ranks in (1, 2)
    )
    assert alone[-1] < 0.95 * alone.max()
    assert shared.max() == pytest.approx(alone.max(), rel=0.02)
    np.testing.assert_allclose(shared, alone, rtol=0.05)


class Block:
    """A unit square on a smooth base, with a pressure on its top."""

    def __init__(self, law, degree=2):
        self.grid = grid = mesh.create_unit_square(MPI.COMM_SELF, 3, 3)
        self.space = space = fem.functionspace(grid, ("Lagrange", degree, (2,)))
        self.points, self.v = GaussPoints(space, "plane-strain"), ufl.TestFunction(space)
        self.points.fill(law.material(), np.zeros(6))
        self.load, self.on_top = fem.Constant(grid, 0.0), ufl.max_value(ufl.FacetNormal(grid)[1], 0)
        self.residual = -self.load * self.on_top * self.v[1] * ufl.ds
        self.residual -= self.points.internal_work(self.v)
        self.bcs = [self.held(0, 0, 0.0), self.held(1, 0, 0.0)]

    def held(self, axis, place, value):
        facets = mesh.locate_entities_boundary(self.grid, 1, lambda x: np.isclose(x[axis], place))
        part = self.space.sub(axis)
        return fem.dirichletbc(value, fem.locate_dofs_topological(part, 1, facets), part)


def settlement(solver):
    return -solver.displacement.x.array[1::2].min()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_solver_follows_loads_and_conditions_either_way(sign):
    block = Block(Elastic(young=1e4, poisson=0))
    solver = Solver(block.points, sign * block.residual, block.bcs)
    for block.load.value in (0, 10, 30, 30, 5):
        solver.solve()
        assert settlement(solver) == pytest.approx(block.load.value / 1e4)
        assert solver.reactions.x.array[1::2].sum() == pytest.approx(float(block.load.value))
    block.bcs.append(block.held(1, 1, -0.002))
    solver.solve()
    np.testing.assert_allclose(block.points.fields()["stress"][:, 1], -20)


def test_the_solver_takes_a_form_that_depends_on_the_displacement():
    block = Block(Elastic(young=1e4, poisson=0))
    u = fem.Function(block.space)
    springs = 3e4 * block.on_top * u[1] * block.v[1] * ufl.ds
    solver = Solver(block.points, block.residual - springs, block.bcs, u)
    for block.load.value in (20, 40, 10):
        solver.solve()
        assert solver.displacement is u
        assert settlement(solver) == pytest.approx(block.load.value / 4e4)


def test_the_solver_follows_an_excavation():
    block = Block(Elastic(young=1e4, poisson=0))
    weight, values = block.points.coefficient(())
    values[:] = 18
    residual = block.residual - weight * block.v[1] * block.points.dx
    solver = Solver(block.points, residual, block.bcs)
    solver.solve()
    dug = block.points.x[:, 1] > 2 / 3
    block.points.empty(np.flatnonzero(dug[:: block.points.per_cell]))
    values[dug] = 0
    solver.solve()
    stress = block.points.fields()["stress"][~dug, 1]
    np.testing.assert_allclose(stress, 18 * (block.points.x[~dug, 1] - 2 / 3), atol=1e-9)


def test_after_a_collapse_the_solver_is_at_its_last_equilibrium():
    block = Block(MohrCoulomb(young=1e4, poisson=0.3, cohesion=10, friction=0))
    solver = Solver(block.points, block.residual, block.bcs)
    block.load.value = 10
    solver.solve()
    block.load.value = 20.4  # 2 % over the unconfined strength
    with pytest.raises(us.CollapseError):
        solver.solve()
    np.testing.assert_allclose(block.points.fields()["stress"][:, 1], -10)
    block.load.value = 19.6
    solver.solve()
    assert settlement(solver) == pytest.approx(19.6 * (1 - 0.3**2) / 1e4)


def test_a_faulty_form_or_setting_is_refused():
    block = Block(Elastic(young=1e4))
    doubled = block.residual - block.points.internal_work(block.v)
    with pytest.raises(us.InputError, match="internal_work"):
        Solver(block.points, doubled, block.bcs)
    with pytest.raises(us.InputError, match="Did you mean 'tolerance'"):
        Solver(block.points, block.residual, block.bcs, tolerence=0.001)
    block.load.value = 10
    with pytest.raises(us.InputError, match="free to move"):
        Solver(block.points, block.residual, block.bcs[:1]).solve()


@pytest.mark.parametrize("degree", [1, 2])
def test_the_solver_has_multigrid_for_linear_and_quadratic_elements(degree):
    block = Block(Elastic(young=1e4, poisson=0), degree)
    block.load.value = 10
    solver = Solver(block.points, block.residual, block.bcs, linear="multigrid")
    solver.solve()
    assert settlement(solver) == pytest.approx(1e-3, rel=2e-3)
