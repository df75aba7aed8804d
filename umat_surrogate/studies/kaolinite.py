"""The kaolinite network in Appendix A of Zhang, Yin, Jin and others, "Modelling the mechanical
behaviour of soils using machine learning algorithms with explicit formulations".

It takes [p, q, e, ε1, Δε1] to the next [q, e], in scaled units whose bounds are not published.
"""

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.learning.network import Inputs, Network, Outputs, Scaling

# A row for each hidden unit: its row of W, its θ, and its column of V.
_UNITS = np.array([
    [-1.35315, 1.907756, 0.915302, -2.02378, -2.16087, 2.077058, -0.1350, 0.065208],
    [2.595596, -0.32869, -2.48042, 2.352501, -2.32131, 0.827601, -0.04501, -0.02499],
    [-1.36652, 0.169634, 3.622397, -2.44086, -3.21463, 0.480095, -2.23939, -0.12495],
    [-0.72626, -0.01880, -0.22374, 0.908566, 1.41438, -0.95727, -1.11558, 0.603675],
    [-0.02852, 0.013743, 0.634650, -0.57525, -0.11921, -0.88088, 1.894278, 0.853076],
    [-0.13418, 0.036866, 0.933846, -1.36281, -1.07577, -1.21919, -1.86286, -0.0923],
    [-0.19825, -0.51040, -6.04189, -2.26296, -1.74243, 0.862033, -2.12292, -0.06472],
    [-0.19073, 0.055012, 1.177738, -0.69086, -2.03872, -2.24696, 1.08516, -0.63716],
])  # fmt: skip
NETWORK = Network(_UNITS[:, :6].T, np.vstack([_UNITS[:, 6:], [0.31, 0.113215]]))


def kaolinite(x: Inputs, bounds: np.ndarray | None = None) -> Outputs:
    """`bounds` has each input's lowest value in one row and its highest in the other. They are
    taken to −1 and 1, and the outputs share those of q and e."""
    if bounds is None:
        return NETWORK(x)
    if not (bounds[1] > bounds[0]).all():
        raise InputError("Each highest value must be above its lowest.")
    scaling = Scaling.of(bounds)
    return scaling.centre[1:3] + scaling.half_width[1:3] * NETWORK(scaling(x))
