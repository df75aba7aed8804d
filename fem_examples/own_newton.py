"""The sand in your own forms and your own Newton loop, where a plasticity model would be.

A flexible strip load on level ground. Run it with  ./run python fem_examples/own_newton.py
or under mpiexec.
"""

import numpy as np
import ufl
from dolfinx import fem, la, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

import umat_surrogate as us
from umat_surrogate.fem import GaussPoints

domain = mesh.create_rectangle(MPI.COMM_WORLD, [[0, -3], [3, 0]], [12, 12])
space = fem.functionspace(domain, ("Lagrange", 2, (2,)))
u, v = ufl.TrialFunction(space), ufl.TestFunction(space)

# The sand, at rest under its own weight and 20 kPa. Tension is positive.
points = GaussPoints(space, "plane-strain")
points.fill(
    us.load("quartz-sand"),
    stress=lambda x: np.outer(16 * x[1] - 20, [0.4, 1, 0.4, 0, 0, 0]),
    relative_density=0.6,
)

load = fem.Constant(domain, 0.0)
on_top = 20 + ufl.conditional(ufl.SpatialCoordinate(domain)[0] < 0.5, load, 0)
residual = -16 * v[1] * points.dx - on_top * v[1] * ufl.ds - points.internal_work(v)
held = fem.locate_dofs_geometrical(
    space, lambda x: np.isclose(x[0], 0) | np.isclose(x[0], 3) | np.isclose(x[1], -3)
)
linearised = LinearProblem(
    points.stiffness(u, v),  # not symmetric
    residual,
    bcs=[fem.dirichletbc(np.zeros(2), held, space)],
    petsc_options_prefix="newton_",
    petsc_options={"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"},
)

increment, settlement = fem.Function(space), fem.Function(space)
for load.value in np.linspace(10, 60, 6):
    for _ in range(30):
        points.update(increment)  # a trial, from the last committed state
        correction = linearised.solve()
        if la.norm(correction.x) < 1e-6 * la.norm(increment.x):
            break
        increment.x.array[:] += correction.x.array
    else:
        points.rollback()
        raise SystemExit("Newton did not converge. own_solver.py shows what to do then.")
    points.commit()
    settlement.x.array[:] -= increment.x.array
    deepest = domain.comm.allreduce(settlement.x.array[1::2].max(initial=0), op=MPI.MAX)
    if domain.comm.rank == 0:
        print(f"{load.value:.0f} kPa: {1000 * deepest:.4f} mm")
