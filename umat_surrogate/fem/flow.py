"""A stiffness to iterate on where soil flows, from its recent strain and stress alone.

The elastic stiffness is up to a thousand times too stiff in a shear band, which makes the iteration
slow. The true tangent is dear, and fails as soon as a point unloads. This lies between them. It
changes only how fast a step converges, and not what it converges to.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "points components"]
Matrices = Float[np.ndarray, "points components components"]

MEMORY = (
    0.3  # the share of earlier commits that is kept, so that one tiny commit does not erase them
)
SOFTEST_ALONG = 0.1  # along the flow, as a share of the elastic stiffness
SOFTEST_OVERALL = 0.4  # a further factor, in every direction; any less, and unloading overshoots


class Flow(NamedTuple):
    """The recent changes at each point."""

    strain: Rows
    stress: Rows

    def followed_by(self, strain: Rows, stress: Rows) -> "Flow":
        return Flow(MEMORY * self.strain + strain, MEMORY * self.stress + stress)

    def soften(self, elastic: Matrices, stress: Float[np.ndarray, "points 6"]) -> Matrices:
        """It stays symmetric and positive definite, and is unchanged along an elastic path."""
        trial = np.einsum("pij,pj->pi", elastic, self.strain)
        work = (trial * self.strain).sum(axis=1) + 1e-300
        plastic = 1 - np.minimum(np.abs((self.stress * self.strain).sum(axis=1)) / work, 1)
        loss = trial * ((1 - SOFTEST_ALONG) * plastic / work)[:, None]
        # In a step whose trial stress dwarfs the true one, turning the flow costs little too.
        size = np.linalg.norm(stress, axis=1) + 1e-150
        overall = np.maximum(
            size / (size + plastic * np.linalg.norm(trial, axis=1)), SOFTEST_OVERALL
        )
        return overall[:, None, None] * (elastic - loss[:, :, None] * trial[:, None, :])
