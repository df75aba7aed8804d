"""Linear elasticity and perfectly plastic Mohr–Coulomb.

The parameters are part of the state, so one compiled law serves every soil.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from umat_surrogate.cells.strength import Matrices, product
from umat_surrogate.mechanics.tensors import BULK_STIFFNESS, SHEAR_STIFFNESS
from umat_surrogate.native.law import Carry, Law, States, Strains

Stresses = Float[Array, "6 batch"]
Principal = Float[Array, "3 batch"]
JACOBI_SWEEPS = 4
_PAIRS = ((0, 1), (0, 2), (1, 2))


class ElasticLaw(Law):
    """The state is the stress, the volumetric strain, the first void ratio, K and G."""

    start_size = 10

    def start(self, given: States) -> States:
        return given

    def begin(self, state: States, strain: Strains) -> Carry:
        return jnp.zeros_like(strain[:1])

    def substep(self, carry: Carry) -> Carry:
        return carry

    def effort(self, state: States, strain: Strains) -> Float[Array, "1 batch"]:
        return jnp.zeros_like(strain[:1])

    def finish(self, state: States, strain: Strains, carry: Carry) -> States:
        bulk, shear = state[8], state[9]
        stress = state[:6] + bulk * jnp.matmul(BULK_STIFFNESS, strain)
        stress += shear * jnp.matmul(SHEAR_STIFFNESS, strain)
        return jnp.concatenate([stress, (state[6] + strain[:3].sum(axis=0))[None], state[7:]])

    def observe(self, state: States) -> Float[Array, "1 batch"]:
        return ((1 + state[7]) * jnp.exp(state[6]) - 1)[None]


def _matrices(stress: Stresses) -> Matrices:
    return jnp.stack(
        [jnp.stack([stress[k] for k in row]) for row in ((0, 3, 4), (3, 1, 5), (4, 5, 2))]
    )


def _principal_axes(matrix: Matrices) -> Matrices:
    """Columns in order of falling principal value, by Jacobi rotations."""
    zero = jnp.zeros_like(matrix[0, 0])
    axes = [jnp.stack([zero + (i == k) for i in range(3)]) for k in range(3)]
    diagonal, off = [matrix[k, k] for k in range(3)], {pair: matrix[pair] for pair in _PAIRS}
    for i, j in _PAIRS * JACOBI_SWEEPS:
        half_gap, shear = (diagonal[j] - diagonal[i]) / 2, off[i, j]
        radius = jnp.sqrt(half_gap**2 + shear**2) + 1e-150
        tan = shear / (half_gap + jnp.where(half_gap < 0, -radius, radius))
        cos = jax.lax.rsqrt(1 + tan**2)
        sin = tan * cos
        diagonal[i], diagonal[j], off[i, j] = (
            diagonal[i] - tan * shear,
            diagonal[j] + tan * shear,
            zero,
        )
        ik, jk = ((min(n, 3 - i - j), max(n, 3 - i - j)) for n in (i, j))
        off[ik], off[jk] = cos * off[ik] - sin * off[jk], sin * off[ik] + cos * off[jk]
        axes[i], axes[j] = cos * axes[i] - sin * axes[j], sin * axes[i] + cos * axes[j]
    for i, j in _PAIRS:
        swap = diagonal[i] < diagonal[j]
        for row in (diagonal, axes):
            row[i], row[j] = jnp.where(swap, row[j], row[i]), jnp.where(swap, row[i], row[j])
    return jnp.stack(axes, axis=1)


def _return_to_surface(trial: Principal, state: States) -> Principal:
    """From σ1 ≥ σ2 ≥ σ3 outside the surface, onto its face, one of its edges, or its apex."""
    bulk, shear, sin_friction, sin_dilation, strength = state[8:13]

    def excess(stress: Principal, major: int, minor: int) -> Float[Array, " batch"]:
        return stress[major] * (1 + sin_friction) - stress[minor] * (1 - sin_friction)

    def relief(major: int, minor: int) -> Principal:
        """The stress lost to a unit of plastic flow on one face."""
        flow = {major: 1 + sin_dilation, minor: sin_dilation - 1}
        lame = bulk - 2 * shear / 3
        return jnp.stack([2 * lame * sin_dilation + 2 * shear * flow.get(k, 0) for k in range(3)])

    main, hardness = excess(trial, 0, 2) - strength, excess(relief(0, 2), 0, 2)
    face = trial - main / hardness * relief(0, 2)

    def edge(major: int, minor: int) -> Principal:
        other, cross = excess(trial, major, minor) - strength, excess(relief(major, minor), 0, 2)
        both, apart = (main + other) / (hardness + cross), (main - other) / (hardness - cross)
        return trial - (both + apart) / 2 * relief(0, 2) - (both - apart) / 2 * relief(major, minor)

    on_face = (face[0] >= face[1]) & (face[1] >= face[2])
    # Of the two edges, the one that the flow from the trial stress meets first.
    upper = (trial[0] - trial[1]) * (1 - sin_dilation) < (trial[1] - trial[2]) * (1 + sin_dilation)
    stress = jnp.where(on_face, face, jnp.where(upper, edge(1, 2), edge(0, 1)))
    apex = strength / (2 * jnp.maximum(sin_friction, 1e-100))
    return jnp.where(stress.sum(axis=0) > 3 * apex, apex, stress)


class MohrCoulombLaw(ElasticLaw):
    """The state goes on with sin φ, sin ψ and 2c·cos φ."""

    start_size = 13

    def finish(self, state: States, strain: Strains, carry: Carry) -> States:
        elastic = super().finish(state, strain, carry)
        matrix = _matrices(elastic[:6])
        axes = _principal_axes(jax.lax.stop_gradient(matrix))
        rotated = product(axes.swapaxes(0, 1), product(matrix, axes))
        trial = jnp.stack([rotated[k, k] for k in range(3)])
        principal = _return_to_surface(trial, state)

        # `rotated` has no shear, but its derivative has. Scaling that shear as the principal
        # differences are scaled gives the tangent its term for the turning of the axes.
        shears = []
        for i, j in _PAIRS:
            gap, new_gap = jax.lax.stop_gradient((trial[i] - trial[j], principal[i] - principal[j]))
            distinct = gap > 1e-10 * jnp.abs(trial).max(axis=0)
            shrink = jnp.where(distinct, new_gap, 0.0) / jnp.where(distinct, gap, 1.0)
            shears.append(jax.lax.stop_gradient(shrink) * rotated[i, j])
        returned = _matrices(jnp.concatenate([principal, jnp.stack(shears)]))
        returned = product(axes, product(returned, axes.swapaxes(0, 1)))
        stress = jnp.stack([returned[k, k] for k in range(3)] + [returned[ij] for ij in _PAIRS])

        excess = trial[0] - trial[2] + (trial[0] + trial[2]) * state[10] - state[12]
        plastic = (excess > 0) & jnp.any(strain != 0, axis=0)
        return jnp.concatenate([jnp.where(plastic, stress, elastic[:6]), elastic[6:]])
