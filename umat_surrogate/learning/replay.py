"""A material run blind through a recorded test, given its start and what it controlled."""

from itertools import pairwise

import numpy as np

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.element.driver import History, PointDriver
from umat_surrogate.materials.material import Material
from umat_surrogate.mechanics.loading import (
    PRESSURE_CONTROL,
    STRAIN_CONTROL,
    Increment,
    stress_control,
)
from umat_surrogate.mechanics.tensors import IDENTITY, Voigt, pressure

# Any other history is followed in shear strain and pressure, which leaves shear stress and
# volume blind.
CONTROLS = {
    "drained": stress_control(0, 1),
    "undrained": STRAIN_CONTROL,
    "oedometer": stress_control(2),
}
ASSUMED_K0 = 0.5  # at the start of a test that does not measure its lateral stress


def starting_stress(sequence: Sequence) -> Voigt:
    if sequence.about.get("control") == "plane-strain":
        raise InputError(
            f"{sequence.name} is a plane-strain test, which lacks its intermediate stress. It "
            "cannot be replayed or trained on."
        )
    stress = sequence.stress[0]
    return np.where(np.isnan(stress), ASSUMED_K0 * stress[2] * IDENTITY, stress)


def completed(history: History, name: str) -> History:
    if history.failure:
        raise ConvergenceError(f"The model could not finish the test {name}: {history.failure}.")
    return history


def replay(material: Material, sequence: Sequence) -> History:
    e, uniformity = sequence.void_ratio[0], sequence.uniformity
    start = material.initial_state([starting_stress(sequence)], e, uniformity)
    control = CONTROLS.get(sequence.about.get("control", ""), PRESSURE_CONTROL)
    targets = np.nan_to_num(sequence.stress[1:])
    if control is PRESSURE_CONTROL:
        targets = -np.maximum(pressure(targets), 0)[:, None] * IDENTITY
    strains = sequence.strain - sequence.strain @ control
    loading = [
        Increment(control, after - before, target)
        for (before, after), target in zip(pairwise(strains), targets, strict=True)
    ]
    return completed(PointDriver(material, start).follow(loading), sequence.name)
