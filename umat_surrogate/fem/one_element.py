"""A drained triaxial test on one brick, through the same plug-in that users call."""

import numpy as np
import ufl
from dolfinx import fem, mesh
from jaxtyping import Float
from mpi4py import MPI

from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.fem import forms
from umat_surrogate.fem.gauss_points import GaussPoints
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.tensors import Voigt

Records = Float[np.ndarray, "records 6"]


def one_element_triaxial(
    material: Material,
    stress: Voigt,
    void_ratio: float,
    axial_strains: Float[np.ndarray, " records"],
) -> tuple[Records, Records]:
    """Strain and stress at each ε33 (tension positive), with the sides' stresses held.

    Smooth platens keep the faces plane, so a softening sand cannot leave the uniform solution.
    """
    cube = mesh.create_unit_cube(MPI.COMM_SELF, 1, 1, 1, mesh.CellType.hexahedron)
    space = fem.functionspace(cube, ("Lagrange", 1, (3,)))
    points = GaussPoints(space, "3d")
    points.fill(material, stress, void_ratio=void_ratio)
    increment, u, v = fem.Function(space), ufl.TrialFunction(space), ufl.TestFunction(space)
    work, stiffness = forms.form(cube.comm, [points.internal_work(v), points.stiffness(u, v)])
    # Column k moves the platen that faces axis k by one.
    platens = (space.tabulate_dof_coordinates()[:, :, None] * np.eye(3)).reshape(-1, 3)
    sides, motion = platens[:, :2], np.array([0.0, 0.0, 1.0])

    strains, stresses = [np.zeros(6)], [stress]
    for shortening in np.diff(axial_strains):
        motion *= shortening / motion[2]
        for _ in range(50):
            increment.x.array[:] = platens @ motion
            points.update(increment)
            miss = stress[:2] - sides.T @ fem.assemble_vector(work).array
            if np.abs(miss).max() < 1e-11 * np.abs(stress).max():
                break
            matrix = sides.T @ fem.assemble_matrix(stiffness).to_dense() @ sides
            change = np.linalg.solve(matrix, miss)
            motion[:2] += change * min(1, abs(shortening) / np.abs(change).max())
        else:
            raise ConvergenceError("The one-element test did not converge.")
        points.commit()
        strains.append(points.total_strain.mean(axis=0))
        stresses.append(points.fields()["stress"].mean(axis=0))
    return np.array(strains), np.array(stresses)
