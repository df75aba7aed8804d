"""What the GRU and the LSTM share: the start, the response to pressure, and the candidates."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from umat_surrogate.cells.layers import Dense, Features, factor, sigmoid, squash
from umat_surrogate.cells.memory import (
    CONDITIONS,
    SCALARS,
    STATE_INVARIANTS,
    TENSORS,
    Deviator,
    Deviators,
    Memory,
    Scalar,
    conditions,
    elastic_volume_at,
    inner,
    square,
    touching,
)
from umat_surrogate.cells.strength import own_ratio
from umat_surrogate.mechanics.scales import Scales

UNITS = TENSORS + SCALARS
RATES = UNITS + 1  # the last one wears away the preload
CANDIDATE_OUTPUTS = 2 * TENSORS + 2 + SCALARS + 1


class Candidate(NamedTuple):
    """h̃, which shearing drives the state towards. For a tensor it is along·n + pull."""

    along: Float[Array, "tensors batch"]
    pull: Deviators
    scalars: Float[Array, "scalars batch"]


class PressureResponse(NamedTuple):
    """Depends on the state alone. Where there are two rows, they are loading and unloading."""

    compliance: Float[Array, "2 batch"]  # C
    ratio_decay: Float[Array, "2 batch"]  # g, in dr = −g·r·d(ln p)
    tensor_decay: Float[Array, "tensors-1 batch"]  # of the other tensors, per |d(ln p)|
    scalars: Float[Array, "2 scalars batch"]  # what a change of pressure drives the scalars to


class Gates(NamedTuple):
    rates: Float[Array, "rates batch"]  # α
    candidate: Candidate
    dilatancy: Scalar  # D, plastic compaction per unit of |Δe|
    pressure: PressureResponse


class Cell(nnx.Module):
    """A recurrent cell that is objective and rate independent, whatever its weights."""

    def __init__(self, scales: Scales, width: int, rngs: nnx.Rngs) -> None:
        self.scales = scales
        self.state_width = 3 * width // 4
        self.start_layer = Dense(CONDITIONS + 2, 16, rngs)
        self.start_head = Dense(16, UNITS - 1, rngs, gain=0.3)
        self.state_layer = Dense(STATE_INVARIANTS, self.state_width, rngs)
        self.pressure_head = Dense(self.state_width, 3 + TENSORS + 2 * SCALARS, rngs, gain=0.1)
        self.candidate_head = Dense(width, CANDIDATE_OUTPUTS, rngs, gain=0.1)

    def __call__(self, memory: Memory, direction: Deviator) -> Gates:
        """The gates for shearing along the unit deviator n, or for none if n is zero."""
        raise NotImplementedError

    def start(
        self, pressure: Scalar, ratio: Deviator, log_volume: Scalar, grading: Scalar
    ) -> Memory:
        """The state of a specimen that was consolidated straight to this stress."""
        zero, ratio = jnp.zeros_like(pressure), own_ratio(ratio, self.scales)
        blank = Memory(
            jnp.zeros((TENSORS, *ratio.shape)),
            jnp.zeros((SCALARS, *zero.shape)),
            elastic_volume_at(pressure, self.scales),
            log_volume,
            zero,
            grading,
        )
        equations, invariants = self.scales.equations, (ratio, square(ratio))
        gains = zip(equations.start_gains, invariants, strict=True)
        anisotropy = jnp.stack([gain * inner(power, ratio) for gain, power in gains])
        hidden = squash(self.start_layer(conditions(blank, self.scales), anisotropy))
        shares, scalars = jnp.split(squash(self.start_head(hidden)), [TENSORS - 1])
        tensors = jnp.concatenate([ratio[None], equations.start_share * shares[:, None] * ratio])
        return blank._replace(tensors=tensors, scalars=scalars)

    def pressure_response(self, state: Features, memory: Memory) -> PressureResponse:
        compliance, ratio_decay, tensor_decay, scalars = jnp.split(
            self.pressure_head(state), [2, 4, 3 + TENSORS]
        )
        scales, equations = self.scales, self.scales.equations
        compliance = touching(memory.elastic_volume, scales) * compliance
        return PressureResponse(
            compliance=scales.compliance * factor(compliance, equations.compliance_range),
            ratio_decay=sigmoid(ratio_decay),
            tensor_decay=sigmoid(tensor_decay - equations.gate_bias),
            scalars=squash(scalars).reshape(2, SCALARS, -1),
        )

    def candidate(
        self, hidden: Features, tensors: Deviators, direction: Deviator
    ) -> tuple[Candidate, Scalar]:
        """h̃ = a·n + b·r for each tensor, with c·dev n² + d·F more for r; and the dilatancy."""
        a, b, (c, d), scalars, (dilatancy,) = jnp.split(
            squash(self.candidate_head(hidden)), np.cumsum([TENSORS, TENSORS, 2, SCALARS])
        )
        ratio, fabric, equations = tensors[0], tensors[1], self.scales.equations
        by_ratio, by_square, by_fabric = equations.ratio_pulls
        on_ratio = by_ratio * b[0] * ratio + by_square * c * square(direction)
        on_ratio += by_fabric * d * fabric
        pull = jnp.concatenate([on_ratio[None], equations.tensor_pull * b[1:, None] * ratio])
        middle, swing = equations.along  # a > 0, so the stress always resists the strain
        return Candidate(middle + swing * a, pull, scalars), self.scales.dilatancy * dilatancy

    def rates(self, outputs: Features) -> Float[Array, "rates batch"]:
        equations = self.scales.equations
        return factor(outputs, equations.rate_range) * np.array(equations.base_rates)[:, None]
