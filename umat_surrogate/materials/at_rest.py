"""A learned sand's own K0, from an oedometer test on the sand itself."""

import numpy as np
from jaxtyping import Float

from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.tensors import IDENTITY

PerPoint = Float[np.ndarray, " points"]
FIRST_STRESS, LAST_STRESS = 3.0, 150.0  # kPa; far enough apart to forget the isotropic start
STRESS_STEP = 0.15  # of the vertical stress, if the sand were elastic
MOST_STEPS = 2000


def at_rest_ratio(material: Material, void_ratio: PerPoint, uniformity: PerPoint) -> PerPoint:
    """σh/σv in first loading. Nearly equal points share one test, whatever others there are."""
    rounded = np.column_stack([void_ratio.round(3), uniformity.round(2)])
    kinds, places = np.unique(rounded, axis=0, return_inverse=True)
    stress = np.tile(-FIRST_STRESS * IDENTITY, (len(kinds), 1))
    state, strain = material.kernel.start(np.c_[stress, kinds]), np.zeros_like(stress)
    stiffness = material.kernel.update(state, strain, (2,))[1]
    assert stiffness is not None
    for _ in range(MOST_STEPS):
        vertical = -state[:, 2]
        if (vertical >= LAST_STRESS).all():
            break
        step = STRESS_STEP * np.sqrt(np.abs(vertical) * FIRST_STRESS) / stiffness[:, 2, 2]
        strain[:, 2] = np.where(vertical < LAST_STRESS, -step, 0.0)
        state, _ = material.kernel.update(state, strain, ())
    return (state[:, 0] / state[:, 2])[places.ravel()]
