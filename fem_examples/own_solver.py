"""A rigid strip footing, 1 m wide, pushed past its peak load, in your own DOLFINx forms.

Run it with  ./run python fem_examples/own_solver.py  or under mpiexec.
"""

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

import umat_surrogate as us
from umat_surrogate.fem import GaussPoints, Solver

# Half of the ground, 8 m wide and deep, with cells that grow away from the footing.
domain = mesh.create_rectangle(MPI.COMM_WORLD, [[0, -1], [1, 0]], [20, 16])
domain.geometry.x[:] *= 8 * abs(domain.geometry.x)
space = fem.functionspace(domain, ("Lagrange", 2, (2,)))
v = ufl.TestFunction(space)

# The sand, at rest under its own weight and 5 kPa. Tension is positive.
points = GaussPoints(space, "plane-strain")
points.fill(
    us.load("quartz-sand"),
    stress=lambda x: np.outer(16 * x[1] - 5, [0.4, 1, 0.4, 0, 0, 0]),
    relative_density=0.8,
)
residual = -16 * v[1] * points.dx - 5 * v[1] * ufl.ds - points.internal_work(v)


def nodes(where, part=space):
    return fem.locate_dofs_topological(part, 1, mesh.locate_entities_boundary(domain, 1, where))


push = fem.Constant(domain, np.zeros(2))
footing = nodes(lambda x: np.isclose(x[1], 0) & (x[0] < 0.501))
sides = nodes(lambda x: np.isclose(x[0], 0) | np.isclose(x[0], 8), space.sub(0))
bcs = [
    fem.dirichletbc(push, footing, space),
    fem.dirichletbc(0.0, sides, space.sub(0)),
    fem.dirichletbc(np.zeros(2), nodes(lambda x: np.isclose(x[1], -8)), space),
]

solver = Solver(points, residual, bcs)
own_nodes = footing[footing < space.dofmap.index_map.size_local]  # each on one rank only
for settlement in np.linspace(0.02, 0.32, 16):
    push.value[1] = -settlement
    solver.solve()
    force = domain.comm.allreduce(-solver.reactions.x.array[2 * own_nodes + 1].sum())
    if domain.comm.rank == 0:
        print(f"{1000 * settlement:.0f} mm: {force / 0.5:.1f} kPa")
