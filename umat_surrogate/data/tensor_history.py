"""Readings along three axes: the box or the tensors of a DEM code, or a hollow cylinder."""

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.effective_stress import back_pressure, stress_sign
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.readings import Column, Readings
from umat_surrogate.data.triaxial import (
    CLEAR_STRAIN,
    UNDRAINED_VOLUME,
    check_void_ratio,
    is_nominal,
    logarithmic,
    stated_sign,
)
from umat_surrogate.mechanics.tensors import COMPONENTS, axisymmetric

History = Float[np.ndarray, "records 6"]
Normals = Float[np.ndarray, "3 records"]
_CYLINDER = ("height", "outer_radius", "inner_radius", "outer_pressure", "inner_pressure")
_STRESSES, _STRAINS = ([f"{kind}_{c}" for c in COMPONENTS[:3]] for kind in ("stress", "strain"))
_LENGTHS = ["length_1", "length_2", "length_3"]


def is_tensor_history(columns: dict[str, Column]) -> bool:
    if "stress_22" in columns:  # σ2 is often only a copy of σ3
        radial = columns.get("radial_stress", columns.get("effective_radial_stress"))
        return radial is None or not np.allclose(columns["stress_22"], radial)
    return "stress_11" in columns or "outer_radius" in columns


def _name_by_axes(readings: Readings) -> None:
    """The axial direction is 3, and beside a σ2 or an ε2 the radial one is 1."""
    for old, new in (("axial", "33"), ("radial", "11")):
        for kind, prefix in (("strain", ""), ("stress", "effective_"), ("stress", "")):
            name = f"{prefix}{old}_{kind}"
            if name in readings.columns and f"{kind}_{new}" not in readings.columns:
                readings.rename(name, f"{kind}_{new}")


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


def _normal_strains(readings: Readings, settings: FileSettings, sign: float) -> list[Column]:
    """Logarithmic, with tension positive. `sign` is that of compression in the stresses."""
    columns = readings.columns
    if columns.keys() & set(_LENGTHS) and not columns.keys() >= set(_STRAINS):
        lengths = _needed(columns, *_LENGTHS)
        if np.min(lengths) <= 0:
            raise InputError("the lengths of its box must be positive. Check `columns`.")
        return [np.log(length / length[0]) for length in lengths]
    nominal, values = is_nominal(readings, settings, True), _needed(columns, *_STRAINS)
    signs = [stated_sign(readings, settings, name, "shortening") or sign for name in _STRAINS]
    return [-logarithmic(own * x, nominal) for own, x in zip(signs, values, strict=True)]


def _axis_of(normals: Normals) -> int:
    """The one whose two neighbours are the most alike."""
    return int(np.abs(np.roll(normals, 1, 0) - np.roll(normals, 2, 0)).max(axis=1).argmin())


def find_axial_strain(readings: Readings, settings: FileSettings) -> None:
    """For a box whose stresses are given as a triaxial test's, and whose axis need not be z."""
    columns = readings.columns
    if "axial_strain" in settings.columns:
        return
    if columns.keys() >= set(_LENGTHS) and "axial_strain" not in columns:
        shortening = -np.array(_normal_strains(readings, settings, 1))
        axis, sign = _axis_of(shortening), stress_sign(columns)
        measure = (lambda x: x) if settings.strain != "nominal" else lambda x: -np.expm1(-x)
        for name, x in (("axial", shortening[axis]), ("volumetric", shortening.sum(axis=0))):
            if f"{name}_strain" not in columns:
                columns[f"{name}_strain"] = sign * measure(x)
                readings.headings[f"{name}_strain"] = (
                    f"{settings.strain or 'logarithmic'}, from the lengths"
                )
    elif columns.keys() >= set(_STRAINS[:2]) and {"strain_33", "axial_strain"} & columns.keys():
        names = [*_STRAINS[:2], "axial_strain" if "axial_strain" in columns else "strain_33"]
        axis = _axis_of(np.array([columns[name] for name in names]))
        readings.rename(names[axis], "axial_strain")
    else:
        return
    readings.notes += [f"its axis is {'xyz'[axis]}"] if axis != 2 else []


def as_laboratory_test(
    readings: Readings, settings: FileSettings, stress: History, strain: History
) -> tuple[History, History, str]:
    """A box that was loaded as a triaxial or oedometer test is turned to have its axis along 3.

    Any other history is a "path", and so are full tensors unless `test` is set.
    """
    has_two_indices = readings.heading("stress_11").name.rstrip("'").endswith(("xx", "11"))
    is_box = "strain_11" not in readings.columns or not (
        has_two_indices or "stress_11" in settings.columns
    )
    test, axis = "path", _axis_of(strain[:, :3].T)
    order = [(axis + 1) % 3, (axis + 2) % 3, axis]
    sigma, epsilon = stress[:, order], (strain - strain[0])[:, order]
    q, shortening = np.abs(sigma[:, 2] - sigma[:, :2].mean(axis=1)).max(), np.ptp(epsilon[:, 2])
    # A sample of grains is not quite symmetric, in whichever of the two is not controlled.
    uneven = [np.abs(x[:, 0] - x[:, 1]).max() for x in (sigma, epsilon)]
    is_symmetric = uneven[0] < 0.2 * q and uneven[1] < 0.4 * shortening
    if is_symmetric and not strain[:, 3:].any() and "outer_radius" not in readings.columns:
        if np.ptp(epsilon.sum(axis=1)) < min(UNDRAINED_VOLUME, 0.02 * shortening):
            test = "undrained"
        elif np.abs(epsilon[:, :2]).max() < 1e-3 * shortening:
            test = "oedometer"
        elif np.ptp(sigma[:, :2].mean(axis=1)) < 0.1 * abs(sigma[0, 0]):
            test = "drained"
    if test == "path" or not (is_box or settings.test):
        _check_stated_kind(settings, strain)
        return stress, strain, "path"
    if settings.test not in (None, test):
        raise InputError(f"`test` and the columns, which show it to be {test}, disagree.")
    readings.notes.append(f"its axis is {'xyz'[axis]}, and the two lateral directions are averaged")
    turned = [axisymmetric(x[:, 2], x[:, :2].mean(axis=1)) for x in (sigma, epsilon)]
    return turned[0], turned[1], test


def _check_stated_kind(settings: FileSettings, strain: History) -> None:
    change, lateral = np.ptp(strain[:, :3].sum(axis=1)), np.ptp(strain[:, :3], axis=0)
    contradicted = {
        "undrained": change > CLEAR_STRAIN,
        "oedometer": np.sort(lateral)[1] > CLEAR_STRAIN,
        "plane-strain": lateral.min() > CLEAR_STRAIN,
    }
    if contradicted.get(settings.test or ""):
        raise InputError(
            f"`test` and the columns, which are not those of {settings.test}, disagree."
        )


def tensor_history(readings: Readings, settings: FileSettings) -> tuple[History, History]:
    """Stress and strain in the product's own convention. Shears that are absent are zero."""
    _name_by_axes(readings)
    columns = readings.columns
    if "outer_radius" in columns:
        stress, strain = _hollow_cylinder(columns)
    else:
        stress = _needed(columns, *_STRESSES)
    sign = 1.0 if np.median(stress) > 0 else -1.0  # of compression
    if "outer_radius" not in columns:
        strain = _normal_strains(readings, settings, sign)
    check_void_ratio(columns, -np.sum(strain, axis=0))
    start = back_pressure(readings, settings) or 0
    pore = columns.get("pore_pressure", start + columns.get("excess_pore_pressure", 0 * stress[0]))
    is_total = ["effective" not in readings.heading(name).marks for name in _STRESSES]
    if np.any(pore) and any(is_total):
        readings.notes.append("the pore pressure is taken from the stresses that have no prime")
        stress = [x - sign * pore * total for x, total in zip(stress, is_total, strict=True)]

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
            heading = readings.heading(f"strain_{component}")
            is_gamma = heading.name.startswith("gamma") or "nominal" in heading.marks
            if is_gamma and settings.shear_strain == "tensor":
                raise InputError(f"`shear_strain` and the heading '{heading.text}' disagree.")
            if settings.shear_strain is None and not is_gamma:
                raise InputError("its shear strain could be γ or γ/2. Set `shear_strain`.")
            shear = shear * (2 if settings.shear_strain == "tensor" else 1)
            # The stiffness is positive, so the first real change shows the strain's sign.
            moved = np.abs(shear_stress - shear_stress[0])
            k = (moved > 0.2 * moved.max()).argmax()
            is_sheared = len(shears) == 1 and moved.max() > 0.02 * np.abs(stress[2]).max()
            if is_sheared and (shear_stress[k] - shear_stress[0]) * (shear[k] - shear[0]) < 0:
                raise InputError("its shear stress and its shear strain have opposite signs.")
        stress.append(-shear_stress if flips else shear_stress)
        strain.append(-shear if flips else shear)
    return np.column_stack(stress), np.column_stack(strain)
