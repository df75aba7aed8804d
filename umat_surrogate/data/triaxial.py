"""Readings of a triaxial or oedometer test as stress and strain. Compression is positive here."""

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.readings import Column, Readings

SIGNS = {"positive": 1.0, "negative": -1.0}
UNDRAINED_VOLUME = 5e-4  # a volumetric strain under this is none
LOWEST_STRESS = -2.0  # kPa; a liquefied specimen can read a little under zero


def stress_sign(columns: dict[str, Column]) -> float:
    """Soil cannot be in tension, so the sign of its normal stresses gives the convention."""
    normal = [v for k, v in columns.items() if k.endswith(("_stress", "p", "s_33", "r_pressure"))]
    return -1.0 if normal and np.median(normal[0]) < 0 else 1.0


def kind_of_test(columns: dict[str, Column], settings: FileSettings) -> str:
    if settings.test:
        return settings.test
    sideways = {"q", "stress_ratio", "radial_stress", "effective_radial_stress"}
    if not sideways & columns.keys():
        if {"volumetric_strain", "radial_strain"} & columns.keys() or settings.cell_pressure:
            raise InputError("it has no q and no lateral stress. Set `columns`, or `test`.")
        return "oedometer"
    water = columns.get("pore_pressure", columns.get("excess_pore_pressure"))
    pressurised = water is not None and np.ptp(water) > 10
    volume = columns.get("volumetric_strain", columns.get("void_ratio"))
    if volume is not None and np.ptp(volume) < UNDRAINED_VOLUME:
        return "undrained"
    if pressurised != (volume is not None or "radial_strain" in columns):
        return "undrained" if pressurised else "drained"
    raise InputError("its columns do not show whether it was drained. Set `test`.")


def _pore_pressure(readings: Readings, settings: FileSettings, test: str) -> Column | float:
    """What to take from the stresses that are not marked as effective."""
    columns = readings.columns
    if "pore_pressure" in columns:
        return columns["pore_pressure"]
    if test == "undrained" and "excess_pore_pressure" not in columns:
        raise InputError(
            "it is undrained and has no pore pressure, so its stresses could be total or "
            "effective. If they are effective, name them so in `columns`."
        )
    if settings.back_pressure is None:
        if test == "undrained" or not (
            test == "oedometer" or {"p", "coordination"} & columns.keys()
        ):
            raise InputError(
                "its stresses could be total or effective. Set `back_pressure`, which is 0 if "
                "they include none."
            )
        readings.notes.append("there is no pore pressure, so the stresses are effective")
    return (settings.back_pressure or 0) + columns.get("excess_pore_pressure", 0)


def effective_stresses(
    readings: Readings, settings: FileSettings, test: str, cell_pressure: float | None
) -> tuple[Column, Column]:
    """σa and σr. The latter is NaN in an oedometer that does not measure it."""
    columns, sign = readings.columns, stress_sign(readings.columns)
    names = ("axial_stress", "radial_stress", "p")
    known = {k: sign * columns[f"effective_{k}"] for k in names if f"effective_{k}" in columns}
    if cell_pressure is not None and not {*known, *columns} & {"radial_stress", "p"}:
        water = columns.get("pore_pressure", columns.get("excess_pore_pressure"))
        if water is None and test == "undrained":
            raise InputError("it is undrained, so `cell_pressure` needs a pore pressure beside it.")
        excess = 0 if water is None else water - water[0]
        known["radial_stress"] = np.full(len(next(iter(columns.values()))), cell_pressure) - excess
    enough = 1 if {"q", "stress_ratio"} & columns.keys() or test == "oedometer" else 2
    if len(known) < enough and columns.keys() & set(names):
        pore = _pore_pressure(readings, settings, test)
        known = {k: sign * columns[k] - pore for k in names if k in columns} | known

    axial, radial, p = (known.get(name) for name in names)
    q = columns.get("q")
    if axial is not None and radial is not None:
        return axial, radial
    if q is not None and radial is not None:
        return radial + q, radial
    if q is not None and p is not None:
        return p + 2 * q / 3, p - q / 3
    if q is not None and axial is not None:
        return axial, axial - q
    if radial is not None and "stress_ratio" in columns:
        return radial * columns["stress_ratio"], radial
    if axial is not None and test == "oedometer":
        return axial, np.full_like(axial, np.nan)
    raise InputError("its columns do not give both stresses. Set `cell_pressure` or `columns`.")


def is_nominal(readings: Readings, settings: FileSettings, is_simulated: bool) -> bool:
    """A void ratio that was computed from the strain shows which measure that is."""
    columns = readings.columns
    if settings.strain:
        return settings.strain == "nominal"
    if {"volumetric_strain", "void_ratio"} <= columns.keys():
        change = np.abs(columns["volumetric_strain"])
        volume = (1 + columns["void_ratio"]) / (1 + columns["void_ratio"][0])
        nominal, logarithmic = (
            np.abs(change - np.abs(x)).max() for x in (volume - 1, np.log(volume))
        )
        if max(nominal, logarithmic) > 4 * min(nominal, logarithmic) + 1e-6:
            measure = "nominal" if nominal < logarithmic else "logarithmic"
            readings.notes.append(f"by the void ratio, strains are {measure}")
            return bool(nominal < logarithmic)
    largest = max((np.abs(v).max() for k, v in columns.items() if "strain" in k), default=0)
    if is_simulated and largest > 0.01:
        raise InputError("a simulation's strains could be nominal or logarithmic. Set `strain`.")
    readings.notes.append("strains are taken as nominal, as laboratories give them")
    return True


def logarithmic(compression: Column, nominal: bool) -> Column:
    if np.abs(compression).max() >= 1:
        raise InputError("it has a strain of 100 % or more. Check its units, and `strain_unit`.")
    return -np.log1p(-compression) if nominal else compression


def _contracts_first(axial: Column, volume: Column, ratio: Column) -> bool:
    """Soil contracts faster at a low stress ratio than at its peak, whatever its density."""
    peak = int(np.abs(ratio).argmax())
    early = max(int((np.abs(ratio) >= 0.5 * np.abs(ratio[peak])).argmax()), 1)
    late = np.abs(axial - axial[peak]) <= 0.3 * np.abs(axial[peak] - axial[0])
    first, last = np.flatnonzero(late)[[0, -1]]
    rates = [
        (volume[b] - volume[a]) / (abs(axial[b] - axial[a]) + 1e-12)
        for a, b in ((0, early), (first, last))
    ]
    return axial[peak] < 0 or rates[0] >= rates[1]


def strains(
    readings: Readings, settings: FileSettings, test: str, ratio: Column
) -> tuple[Column, Column]:
    """Logarithmic εa and εv. `ratio` is q/p."""
    columns, sign = readings.columns, stress_sign(readings.columns)
    e = columns.get("void_ratio")
    from_voids = np.log((1 + e[0]) / (1 + e)) if e is not None and e.min() > 0 else None
    if "axial_strain" not in columns:
        if test == "oedometer" and from_voids is not None:
            return from_voids, from_voids
        raise InputError("it has no axial strain. Set `columns.axial_strain`.")
    nominal = is_nominal(
        readings,
        settings,
        bool({"coordination", "stress_ratio"} & columns.keys()) and "q" not in columns,
    )
    sign = SIGNS.get(settings.shortening or "", sign)
    axial = logarithmic(sign * columns["axial_strain"], nominal)
    if test == "undrained":
        return axial, np.zeros_like(axial)
    if test == "oedometer":
        volume = axial
    elif "volumetric_strain" in columns:
        sign = SIGNS.get(settings.contraction or "", sign)
        volume = logarithmic(sign * columns["volumetric_strain"], nominal)
        if (
            from_voids is None
            and not settings.contraction
            and not _contracts_first(axial, volume, ratio)
        ):
            raise InputError(
                "its volumetric strain seems to have the other sign. Set `contraction`."
            )
    elif from_voids is not None:
        volume = from_voids
    elif "radial_strain" in columns:
        volume = axial + 2 * logarithmic(sign * columns["radial_strain"], nominal)
    else:
        raise InputError("it is drained but has no volume change. Set `columns` or `test`.")
    if from_voids is not None:
        miss = np.abs(volume - volume[0] - from_voids).max()
        if miss > 0.15 * np.ptp(from_voids) + 1e-3:
            raise InputError(
                f"its void ratio and its strain disagree by {100 * miss:.2g} % of volume. Check "
                "`strain_unit`, `shortening` and `contraction`."
            )
    return axial, volume
