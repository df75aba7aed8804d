"""Tensor conventions.

Voigt vectors have the order 11, 22, 33, 12, 13, 23, tension positive, with engineering shear
strain. A deviator is five coordinates in an orthonormal basis, so A:B is a dot product.
"""

import numpy as np
from jaxtyping import Float

Voigt = Float[np.ndarray, "6"]
Voigts = Float[np.ndarray, "*batch 6"]

COMPONENTS = ("11", "22", "33", "12", "13", "23")
IDENTITY = np.array([1.0, 1, 1, 0, 0, 0])
# To and from laboratory tables, in which the normal components are compression positive.
SOIL_SIGN = 1 - 2 * IDENTITY
# Tensor components of a strain, per Voigt component.
TENSOR_STRAIN = np.array([1, 1, 1, 0.5, 0.5, 0.5])
_ROWS, _COLUMNS = np.array([0, 1, 2, 0, 0, 1]), np.array([0, 1, 2, 1, 2, 2])
_VOIGT_INDEX = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])

# The tensor components of each basis deviator. `DEVIATOR_BASIS @ strain` gives a strain's
# coordinates, and `coordinates @ DEVIATOR_BASIS` gives a stress.
DEVIATOR_BASIS = np.array(
    [
        [-1, -1, 2, 0, 0, 0],
        [1, -1, 0, 0, 0, 0],
        [0, 0, 0, 1, 0, 0],
        [0, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 1],
    ]
) / np.sqrt([[6], [2], [2], [2], [2]])
# `DUAL_BASIS @ stress` gives a stress's coordinates, and `coordinates @ DUAL_BASIS` a strain.
DUAL_BASIS = DEVIATOR_BASIS / TENSOR_STRAIN

# Isotropic stiffness is K·BULK_STIFFNESS + G·SHEAR_STIFFNESS.
BULK_STIFFNESS = np.outer(IDENTITY, IDENTITY)
SHEAR_STIFFNESS = 2 * (np.diag(TENSOR_STRAIN) - BULK_STIFFNESS / 3)


def to_matrix(stress: Voigts) -> Float[np.ndarray, "*batch 3 3"]:
    return stress[..., _VOIGT_INDEX]


def to_voigt(matrix: Float[np.ndarray, "*batch 3 3"]) -> Voigts:
    return matrix[..., _ROWS, _COLUMNS]


def pressure(stress: Voigts) -> Float[np.ndarray, "*batch"]:
    """p, compression positive."""
    return -(stress @ IDENTITY) / 3


def deviator_stress(stress: Voigts) -> Float[np.ndarray, "*batch"]:
    """q = √(3/2 s:s)."""
    return np.sqrt(1.5) * np.linalg.norm(stress @ DUAL_BASIS.T, axis=-1)


def shear_strain(strain: Voigts) -> Float[np.ndarray, "*batch"]:
    """εq = √(2/3 e:e)."""
    return np.sqrt(2 / 3) * np.linalg.norm(strain @ DEVIATOR_BASIS.T, axis=-1)


def axisymmetric(axial: Float[np.ndarray, " n"], lateral: Float[np.ndarray, " n"]) -> Voigts:
    return np.column_stack([lateral, lateral, axial, np.zeros((len(axial), 3))])


def triaxial_stress(axial: float, lateral: float) -> Voigt:
    """The stress with these compressions along axis 3 and across it."""
    return -np.array([lateral, lateral, axial, 0, 0, 0], dtype=float)
