"""A law run by JAX itself: for GPUs, and for machines with no C compiler."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from umat_surrogate.native.kernels import Rows, Tangents
from umat_surrogate.native.law import Law, States, Strains

# Points per call. It bounds the memory, and on a CPU it keeps the work in the cache.
CHUNK = {"cpu": 1024}
ACCELERATOR_CHUNK = 262_144


def _in_chunks(function: Callable[..., Any], *arrays: Rows) -> Any:
    """Call a function of (size, batch) arrays on rows of points, in double precision."""
    count = len(arrays[0])
    # Sizes are powers of two, so that few shapes are ever compiled.
    size = min(CHUNK.get(jax.default_backend(), ACCELERATOR_CHUNK), 1 << (count - 1).bit_length())
    padded = [np.pad(array, [(0, -count % size), (0, 0)], mode="edge") for array in arrays]
    with jax.enable_x64(True):
        if count == 0:
            shapes = jax.eval_shape(function, *(array.T for array in arrays))
            return jax.tree.map(lambda blank: np.zeros(blank.shape).T, shapes)
        parts = [
            function(*(array[first : first + size].T for array in padded))
            for first in range(0, count, size)
        ]
    return jax.tree.map(lambda *x: np.concatenate(x, axis=-1).T[:count].copy(), *parts)


class JaxKernel:
    def __init__(self, law: Law) -> None:
        def with_tangent(states: States, strains: Strains, seeds: jax.Array) -> tuple:
            def along(seed: jax.Array) -> tuple:
                direction = jnp.broadcast_to(seed[:, None], strains.shape)
                new, slope = jax.jvp(lambda x: law.update(states, x), [strains], [direction])
                return new, slope[:6]

            return jax.vmap(along, out_axes=(None, 0))(seeds)

        self._start, self._observe = jax.jit(law.start), jax.jit(law.observe)
        self._update, self._with_tangent = jax.jit(law.update), jax.jit(with_tangent)

    def start(self, given: Rows) -> Rows:
        return _in_chunks(self._start, given)

    def observe(self, states: Rows) -> Rows:
        return _in_chunks(self._observe, states)

    def update(
        self, states: Rows, strains: Rows, columns: tuple[int, ...]
    ) -> tuple[Rows, Tangents | None]:
        if not columns:
            return _in_chunks(self._update, states, strains), None
        seeds, tangents = np.eye(6)[list(columns)], np.zeros((len(states), 6, 6))
        new_states, slopes = _in_chunks(lambda *x: self._with_tangent(*x, seeds), states, strains)
        tangents[:, :, list(columns)] = slopes
        return new_states, tangents
