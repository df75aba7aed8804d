"""Small strain under each hypothesis. The last coordinate points up."""

from typing import Any

import ufl

from umat_surrogate.core.errors import InputError

# The Voigt components that can strain. In axisymmetry 1, 2 and 3 are radial, axial and hoop.
STRAINED = {"plane-strain": (0, 1, 3), "axisymmetric": (0, 1, 2, 3), "3d": (0, 1, 2, 3, 4, 5)}


def check_hypothesis(hypothesis: str, mesh: Any) -> None:
    if hypothesis not in STRAINED:
        raise InputError(f"Unknown hypothesis '{hypothesis}'. Choose from: {', '.join(STRAINED)}.")
    needed = 3 if hypothesis == "3d" else 2
    if not mesh.topology.dim == mesh.geometry.dim == needed:
        raise InputError(f"The hypothesis '{hypothesis}' needs a mesh in {needed} dimensions.")


def strain(u: Any, hypothesis: str, mesh: Any) -> Any:
    """The strained components, with engineering shear."""
    g = ufl.grad(u)
    if hypothesis == "3d":
        shears = [g[i, j] + g[j, i] for i, j in ((0, 1), (0, 2), (1, 2))]
        return ufl.as_vector([g[0, 0], g[1, 1], g[2, 2], *shears])
    hoop = [u[0] / ufl.SpatialCoordinate(mesh)[0]] if hypothesis == "axisymmetric" else []
    return ufl.as_vector([g[0, 0], g[1, 1], *hoop, g[0, 1] + g[1, 0]])


def thickness(hypothesis: str, mesh: Any) -> Any:
    """What turns the mesh's measure into a volume."""
    return 2 * ufl.pi * ufl.SpatialCoordinate(mesh)[0] if hypothesis == "axisymmetric" else 1.0
