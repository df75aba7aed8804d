"""The long short-term memory cell, on a strain clock."""

import jax.numpy as jnp
from flax import nnx

from umat_surrogate.cells.cell import RATES, UNITS, Candidate, Cell, Gates
from umat_surrogate.cells.layers import Dense, sigmoid, squash
from umat_surrogate.cells.memory import (
    DIRECTION_INVARIANTS,
    STATE_INVARIANTS,
    TENSORS,
    Deviator,
    Memory,
    conditions,
    direction_invariants,
    state_invariants,
)
from umat_surrogate.mechanics.scales import Scales


class LSTM(Cell):
    """With n the direction of shearing, x its length on the strain clock, and c the memory:

        output gate   o = σ(c),  h = o·c
        forget gate   f = exp(−α(h, n)·x)
        input gate    i = (1 − f)·σ(h, n)
        new memory    c ← f·c + i·c̃(h, n)

    The output gate never sees n, and it leaves the stress ratio open, since that is the stress.
    The last line is in clock.py, which is given σ·c̃ as its candidate.
    """

    def __init__(self, scales: Scales, width: int, rngs: nnx.Rngs) -> None:
        super().__init__(scales, width, rngs)
        self.output_gate = Dense(STATE_INVARIANTS, UNITS - 1, rngs, gain=0.1)
        self.direction_layer = Dense(self.state_width + DIRECTION_INVARIANTS, width, rngs)
        self.hidden_layer = Dense(width, width, rngs)
        self.gate_head = Dense(width, UNITS + RATES, rngs, gain=0.1)

    def __call__(self, memory: Memory, direction: Deviator) -> Gates:
        scales, bias = self.scales, self.scales.equations.gate_bias
        ambient = conditions(memory, scales)
        stored = state_invariants(memory.tensors, memory.scalars, ambient, scales)
        output = sigmoid(bias + self.output_gate(stored))
        shown = output[: TENSORS - 1, None] * memory.tensors[1:]
        tensors = jnp.concatenate([memory.tensors[:1], shown])
        scalars = output[TENSORS - 1 :] * memory.scalars

        state = squash(self.state_layer(state_invariants(tensors, scalars, ambient, scales)))
        alignment = direction_invariants(tensors, direction, scales)
        loading = squash(self.direction_layer(state, alignment))
        hidden = squash(self.hidden_layer(loading))

        gates = self.gate_head(hidden)
        admit = sigmoid(bias + gates[:UNITS])
        forget_rates = self.rates(gates[UNITS:])

        candidate, dilatancy = self.candidate(hidden, tensors, direction)
        admitted = Candidate(
            admit[:TENSORS] * candidate.along,
            admit[:TENSORS, None] * candidate.pull,
            admit[TENSORS:] * candidate.scalars,
        )
        return Gates(forget_rates, admitted, dilatancy, self.pressure_response(state, memory))
