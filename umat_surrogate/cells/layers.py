"""Building blocks. All are algebraic, so the generated C needs nothing dearer than a root."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

Features = Float[Array, "features batch"]
Values = Float[Array, "*shape"]


class Dense(nnx.Module):
    """W·x + b with the batch last, which is the layout that SIMD wants for layers this small."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs, gain: float = 1.0) -> None:
        spread = gain / inputs**0.5
        self.weight = nnx.Param(spread * jax.random.normal(rngs.params(), (outputs, inputs)))
        self.bias = nnx.Param(jnp.zeros((outputs, 1)))

    def __call__(self, *inputs: Features) -> Features:
        return jnp.matmul(self.weight[...], jnp.concatenate(inputs)) + self.bias[...]


@jax.custom_jvp
def squash(x: Values) -> Values:
    """Like tanh: odd, with unit slope at zero, and between −1 and 1."""
    return x * jax.lax.rsqrt(1 + x * x)


@squash.defjvp
def _squash_jvp(primals: tuple[Values], tangents: tuple[Values]) -> tuple[Values, Values]:
    (x,), (dx,) = primals, tangents
    root = jax.lax.rsqrt(1 + x * x)
    return x * root, root * root * root * dx


def sigmoid(x: Values) -> Values:
    return 0.5 + 0.5 * squash(x)


def factor(x: Values, widest: float) -> Values:
    """A multiplier between 1/widest and widest, which is 1 at x = 0."""
    swing = (widest - 1) / (widest + 1) * squash(x)
    return (1 + swing) / (1 - swing)


def unfactor(factors: Float[np.ndarray, "*shape"], widest: float) -> Float[np.ndarray, "*shape"]:
    """The inverse of `factor`."""
    swing = np.clip((factors - 1) / (factors + 1) * (widest + 1) / (widest - 1), -0.99, 0.99)
    return np.asarray(swing / np.sqrt(1 - swing**2))


def gate_per_time(time: Values) -> Values:
    """z/t for the gate z = 1 − exp(−t), with exp(t) as its series to t⁶. It is exact at 0 and ∞."""
    t = jnp.clip(time, -4.0, 1e4)
    series = 1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720)))))
    return series / (1 + jnp.maximum(time, -4.0) * series)
