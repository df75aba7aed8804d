"""From the stress ratio of smooth spheres to that of a stronger sand.

The cell keeps the spheres' own ratio r, and the stress is in proportion to (I + κ·r)². At κ = 1
that squares the ratio of the principal stresses, which takes a friction angle from 20° to 38° in
every direction of loading alike, and can never give tension. A plain factor on r would make the
sand far too strong in extension and in plane strain.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.memory import Deviator, inner, square
from umat_surrogate.mechanics.scales import Scales
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, to_matrix

Matrices = Float[Array, "3 3 batch"]
ROOT_ITERATIONS = 12
_BASIS = to_matrix(DEVIATOR_BASIS).reshape(5, 9)


def deviator_matrix(tensor: Deviator) -> Matrices:
    return jnp.matmul(_BASIS.T, tensor).reshape(3, 3, -1)


def matrix_deviator(matrix: Matrices) -> Deviator:
    return jnp.matmul(_BASIS, matrix.reshape(9, -1))


def product(a: Matrices, b: Matrices) -> Matrices:
    return (a[:, :, None] * b[None]).sum(axis=1)


def stress_ratio(ratio: Deviator, scales: Scales) -> Deviator:
    """s/p, from the cell's own r."""
    if scales.strengthening is None:
        return ratio
    r = scales.strengthening * ratio
    return (2 * r + square(r)) / (1 + inner(r, r) / 3)


def own_ratio(ratio: Deviator, scales: Scales) -> Deviator:
    """The inverse of `stress_ratio`, by the Newton–Schulz iteration for a matrix's root."""
    if scales.strengthening is None:
        return ratio
    identity = jnp.asarray(np.eye(3)[:, :, None])
    root = (identity + deviator_matrix(ratio)) / 3
    inverse = identity + jnp.zeros_like(root)
    for _ in range(ROOT_ITERATIONS):
        step = (3 * identity - product(inverse, root)) / 2
        root, inverse = product(root, step), product(step, inverse)
    mean = (root[0, 0] + root[1, 1] + root[2, 2]) / 3
    return matrix_deviator(root) / (mean * scales.strengthening)
