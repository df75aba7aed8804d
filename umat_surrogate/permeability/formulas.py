"""Classical estimates of k in m/s, for water at 10 °C and sizes in mm."""

from typing import Any

from umat_surrogate.core.errors import InputError

GRAVITY = 9.81


def kinematic_viscosity(temperature_c: float) -> float:
    """Of water, in m²/s."""
    if not 0 <= temperature_c <= 100:
        raise InputError(f"The temperature must be from 0 to 100 °C, and not {temperature_c}.")
    dynamic = 2.414e-5 * 10 ** (247.8 / (temperature_c + 133.15))
    return dynamic / (1000 - 0.0178 * abs(temperature_c - 4) ** 1.7)


def kozeny_carman(size: Any, porosity: Any) -> Any:
    intrinsic = (size / 1000) ** 2 / 180 * porosity**3 / (1 - porosity) ** 2
    return intrinsic * GRAVITY / kinematic_viscosity(10)


def hazen(d10: Any) -> Any:
    return 0.01 * d10**2
