"""Readings with shear components: full tensors from a DEM code, or a hollow cylinder."""

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import split_unit
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.readings import Column, Readings
from umat_surrogate.data.triaxial import SIGNS, is_nominal, logarithmic
from umat_surrogate.mechanics.tensors import COMPONENTS

History = Float[np.ndarray, "records 6"]
_CYLINDER = ("height", "outer_radius", "inner_radius", "outer_pressure", "inner_pressure")


def is_tensor_history(columns: dict[str, Column]) -> bool:
    return "stress_11" in columns or "outer_radius" in columns


def _needed(columns: dict[str, Column], *names: str) -> list[Column]:
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"it lacks {', '.join(missing)}. Set `columns`.")
    return [columns[name] for name in names]


def _hollow_cylinder(columns: dict[str, Column]) -> tuple[list[Column], list[Column]]:
    """Means over the wall, with 1, 2 and 3 as hoop, radius and axis. Strain is tension positive."""
    height, outer, inner, outside, inside, axial = _needed(columns, *_CYLINDER, "stress_33")
    hoop = (outside * outer - inside * inner) / (outer - inner)
    radial = (outside * outer + inside * inner) / (outer + inner)
    lengths = outer + inner, outer - inner, height
    if min(length.min() for length in lengths) <= 0:
        raise InputError("its height and its wall's thickness must be positive. Check `columns`.")
    return [hoop, radial, axial], [np.log(length / length[0]) for length in lengths]


def tensor_history(readings: Readings, settings: FileSettings) -> tuple[History, History]:
    """Stress and strain in the product's own convention. Shears that are absent are zero."""
    columns = readings.columns
    if "outer_radius" in columns:
        stress, strain = _hollow_cylinder(columns)
    else:
        stress = _needed(columns, "stress_11", "stress_22", "stress_33")
    sign = 1.0 if np.median(stress) > 0 else -1.0  # of compression
    strain_sign = SIGNS.get(settings.shortening or "", sign)
    if "outer_radius" not in columns:
        nominal = is_nominal(readings, settings, is_simulated=True)
        normal = _needed(columns, "strain_11", "strain_22", "strain_33")
        strain = [-logarithmic(strain_sign * values, nominal) for values in normal]

    shears = [c for c in COMPONENTS[3:] if np.any(columns.get(f"strain_{c}", 0))]
    # Turning over one or two shears only mirrors the test, but all three make another test.
    if sign > 0 and len(shears) == 3 and settings.shears_flip_too is None:
        raise InputError(
            "compression is positive, and the shears may or may not have changed sign with it. "
            "Set `shears_flip_too`."
        )
    flips = sign > 0 and bool(settings.shears_flip_too)
    stress, zero = [-sign * values for values in stress], np.zeros_like(stress[0])
    for component in COMPONENTS[3:]:
        shear_stress, shear = columns.get(f"stress_{component}", zero), zero
        if component in shears:
            shear_stress, shear = _needed(columns, f"stress_{component}", f"strain_{component}")
            is_gamma = split_unit(readings.headings[f"strain_{component}"])[0].startswith("gamma")
            if settings.shear_strain is None and not is_gamma:
                raise InputError("its shear strain could be γ or γ/2. Set `shear_strain`.")
            shear = shear * (2 if settings.shear_strain == "tensor" else 1)
            # The stiffness is positive, so the first real change shows the strain's sign.
            moved = np.abs(shear_stress - shear_stress[0])
            k = (moved > 0.2 * moved.max()).argmax()
            if len(shears) == 1 and (shear_stress[k] - shear_stress[0]) * (shear[k] - shear[0]) < 0:
                raise InputError("its shear stress and its shear strain have opposite signs.")
        stress.append(-shear_stress if flips else shear_stress)
        strain.append(-shear if flips else shear)
    return np.column_stack(stress), np.column_stack(strain)
