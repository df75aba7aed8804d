"""The gated recurrent unit, on a strain clock."""

from flax import nnx

from umat_surrogate.cells.cell import RATES, UNITS, Cell, Gates
from umat_surrogate.cells.layers import Dense, sigmoid, squash
from umat_surrogate.cells.memory import (
    DIRECTION_INVARIANTS,
    TENSORS,
    Deviator,
    Memory,
    conditions,
    direction_invariants,
    state_invariants,
)
from umat_surrogate.mechanics.scales import Scales


class GRU(Cell):
    """With n the direction of shearing, and x its length on the strain clock:

        reset gate    ρ = σ(h, n)
        update gate   z = 1 − exp(−α(h, n)·x)
        candidate     h̃ = h̃(ρ·h, n)
        new state     h ← h + z·(h̃ − h)

    This class gives α and h̃. The last line is in clock.py.
    """

    def __init__(self, scales: Scales, width: int, rngs: nnx.Rngs) -> None:
        super().__init__(scales, width, rngs)
        self.direction_layer = Dense(self.state_width + DIRECTION_INVARIANTS, width, rngs)
        self.gate_head = Dense(width, UNITS + RATES, rngs, gain=0.1)
        self.candidate_layer = Dense(width + UNITS, width, rngs)

    def __call__(self, memory: Memory, direction: Deviator) -> Gates:
        tensors, scalars = memory.tensors, memory.scalars
        ambient = conditions(memory, self.scales)
        state = squash(self.state_layer(state_invariants(tensors, scalars, ambient, self.scales)))
        alignment = direction_invariants(tensors, direction, self.scales)
        loading = squash(self.direction_layer(state, alignment))

        gates = self.gate_head(loading)
        reset = sigmoid(gates[:UNITS])
        update_rates = self.rates(gates[UNITS:])

        recalled = reset[:TENSORS] * alignment[:TENSORS], reset[TENSORS:] * scalars
        hidden = squash(self.candidate_layer(loading, *recalled))
        candidate, dilatancy = self.candidate(hidden, tensors, direction)
        return Gates(update_rates, candidate, dilatancy, self.pressure_response(state, memory))
