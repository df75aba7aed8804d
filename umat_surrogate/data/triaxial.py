"""The kind and the strains of a triaxial or oedometer test. Compression is positive here."""

import re

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import kind_of
from umat_surrogate.data.effective_stress import PRESSURISED, excess_pore_pressure, stress_sign
from umat_surrogate.data.import_settings import SIGNS, FileSettings
from umat_surrogate.data.readings import Column, NoTest, Readings
from umat_surrogate.data.records import SIDEWAYS

ZERO_STRAIN = 5e-4
UNDRAINED_VOLUME = 5e-4  # a volumetric strain under this is none
CLEAR_STRAIN = 5e-3  # more than a gauge's drift, or than a membrane lets in
_KIND_WORDS = {
    "plane-strain": r"ps|plane.?strain",
    "undrained": r"c[ia]?u|undrained",
    "drained": r"c[ia]?d|drained",
    "oedometer": r"oed|oedometer",
}


def check_is_sheared(readings: Readings) -> None:
    """Laboratories save the saturation and the consolidation with the same columns as the test."""
    columns = readings.columns
    q = columns.get("q")
    for prefix in ("", "effective_"):
        if {f"{prefix}axial_stress", f"{prefix}radial_stress"} <= columns.keys():
            q = columns[f"{prefix}axial_stress"] - columns[f"{prefix}radial_stress"]
    others = [np.ptp(v) for name, v in columns.items() if kind_of(name) == "stress" and name != "q"]
    # A sand that liquefies has a small q too, but it changes its shape and not its volume.
    axial, volume = np.ptp(columns.get("axial_strain", 0)), _volume_change(columns)
    keeps_shape = axial < ZERO_STRAIN if volume is None else np.ptp(volume) > 0.8 * axial
    if q is not None and keeps_shape and np.abs(q).max() < 0.25 * max(others, default=0):
        raise NoTest("its q stays near zero, so it is a consolidation stage with no shearing.")


def _volume_change(columns: dict[str, Column]) -> Column | None:
    if "void_ratio" in columns and "volumetric_strain" not in columns:
        return columns["void_ratio"] / (1 + abs(columns["void_ratio"][0]))
    return columns.get("volumetric_strain")


def _stated_kind(readings: Readings, settings: FileSettings) -> str | None:
    label = readings.labels.get("kind", [""])[0]
    listed = next(
        (k for k, words in _KIND_WORDS.items() if re.fullmatch(words, label.lower())), None
    )
    if listed and settings.test and listed != settings.test:
        raise InputError(f"`test` and {readings.called('kind')}, which says {label}, disagree.")
    return settings.test or listed


def _check_kind(test: str, readings: Readings, pressurised: bool) -> None:
    columns, volume, fault = readings.columns, _volume_change(readings.columns), None
    if test == "undrained" and volume is not None and np.ptp(volume) > CLEAR_STRAIN:
        fault = f"its volume changes by {np.ptp(volume):.1%}"
    is_isochoric = volume is not None and np.ptp(volume) < UNDRAINED_VOLUME
    if test in ("drained", "plane-strain") and pressurised and is_isochoric:
        fault = "its pore pressure changes and its volume does not"
    if test == "oedometer" and "axial_strain" in columns:
        lateral = np.ptp(columns.get("radial_strain", 0))
        if "volumetric_strain" in columns:
            lateral = np.ptp(np.abs(columns["volumetric_strain"]) - np.abs(columns["axial_strain"]))
        fault = "it strains sideways" if lateral > CLEAR_STRAIN else None
    if fault:
        raise InputError(
            f'`test` = "{test}" and the columns disagree: {fault}. Drop the setting, or list the '
            "wrong column in `ignore`."
        )


def kind_of_test(readings: Readings, settings: FileSettings) -> str:
    columns, water = readings.columns, excess_pore_pressure(readings)
    pressurised = water is not None and bool(np.ptp(water) > PRESSURISED)
    if stated := _stated_kind(readings, settings):
        _check_kind(stated, readings, pressurised)
        return stated
    has_cell = settings.cell_pressure or settings.effective_cell_pressure
    has_strains = {"volumetric_strain", "radial_strain"} & columns.keys()
    has_p = {"p", "effective_p"} & columns.keys()
    if not SIDEWAYS & columns.keys() and not (has_cell and (has_strains or has_p)):
        if has_strains or has_cell:
            raise InputError("it has no q and no lateral stress. Set `columns`, or `test`.")
        return "oedometer"
    volume = _volume_change(columns)
    if volume is not None and np.ptp(volume) < UNDRAINED_VOLUME:
        return "undrained"
    if pressurised != (volume is not None or "radial_strain" in columns):
        return "undrained" if pressurised else "drained"
    raise InputError("its columns do not show whether it was drained. Set `test`.")


def _measure_by_void_ratio(columns: dict[str, Column]) -> str | None:
    """A void ratio that was computed from the strain shows which measure that is."""
    if not {"volumetric_strain", "void_ratio"} <= columns.keys():
        return None
    change = np.abs(columns["volumetric_strain"])
    volume = np.abs((1 + columns["void_ratio"]) / (1 + abs(columns["void_ratio"][0]))) + 1e-30
    nominal, logarithmic = (np.abs(change - np.abs(x)).max() for x in (volume - 1, np.log(volume)))
    if max(nominal, logarithmic) <= 4 * min(nominal, logarithmic) + 1e-6:
        return None
    return "nominal" if nominal < logarithmic else "logarithmic"


def is_nominal(readings: Readings, settings: FileSettings, is_simulated: bool) -> bool:
    columns = readings.columns
    strains = [quantity for quantity in columns if kind_of(quantity) == "strain"]
    # In "engineering shear strain" the word means γ, and says nothing of the measure.
    normal = [quantity for quantity in strains if not quantity.endswith(("12", "13", "23"))]
    claims = {
        measure: readings.called(quantity)
        for quantity in normal
        for measure in readings.heading(quantity).marks & {"nominal", "logarithmic"}
    }
    if (shown := _measure_by_void_ratio(columns)) and not claims:
        claims[shown] = "the void ratio"
        readings.notes += [] if settings.strain else [f"by the void ratio, strains are {shown}"]
    if settings.strain:
        claims[settings.strain] = "`strain`"
    if len(claims) > 1:
        raise InputError(
            f"{claims['nominal']} and {claims['logarithmic']} disagree: by the first the strains "
            "are nominal, and by the second logarithmic."
        )
    if claims:
        return "nominal" in claims
    if is_simulated and max((np.abs(columns[q]).max() for q in strains), default=0) > 0.01:
        raise InputError("a simulation's strains could be nominal or logarithmic. Set `strain`.")
    readings.notes.append("strains are taken as nominal, as laboratories give them")
    return True


def logarithmic(compression: Column, nominal: bool) -> Column:
    if np.abs(compression).max() >= 1:
        raise InputError("it has a strain of 100 % or more. Check its units, and `strain_unit`.")
    return -np.log1p(-compression) if nominal else compression


def stated_sign(readings: Readings, settings: FileSettings, quantity: str, key: str) -> int | None:
    """Of compression in a column of strains, by its heading or by the setting `key`."""
    own, stated = readings.heading(quantity).compression, SIGNS.get(getattr(settings, key))
    if own and stated and own != stated:
        raise InputError(f"`{key}` and the heading {readings.called(quantity)} disagree.")
    return own or stated


def check_void_ratio(columns: dict[str, Column], volume: Column) -> None:
    """`volume` is the logarithmic volumetric strain."""
    if (from_voids := _from_voids(columns)) is not None:
        miss = np.abs(volume - volume[0] - from_voids).max()
        if miss > 0.15 * np.ptp(from_voids) + 1e-3:
            raise InputError(
                f"its void ratio and its strain disagree by {100 * miss:.2g} % of volume. Check "
                "`strain_unit`, `shortening` and `contraction`."
            )


def _from_voids(columns: dict[str, Column]) -> Column | None:
    e = columns.get("void_ratio")
    return np.log((1 + e[0]) / (1 + e)) if e is not None and e.min() > 0 else None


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
    # With the other sign, so strong a soil would be contracting fast at its peak.
    is_dense = ratio[peak] > 1.4 and rates[1] < -0.3
    return axial[peak] < 0 or is_dense or rates[0] >= rates[1]


def strains(
    readings: Readings, settings: FileSettings, test: str, ratio: Column
) -> tuple[Column, Column]:
    """Logarithmic εa and εv. `ratio` is q/p."""
    columns, from_voids = readings.columns, _from_voids(readings.columns)
    if "axial_strain" not in columns:
        if test == "oedometer" and from_voids is not None:
            return from_voids, from_voids
        raise InputError("it has no axial strain. Set `columns.axial_strain`.")
    is_simulated = "q" not in columns and (
        "coordination" in columns or readings.heading("stress_ratio").name == "s33overs11"
    )
    nominal = is_nominal(readings, settings, is_simulated)
    sign = stated_sign(readings, settings, "axial_strain", "shortening") or stress_sign(columns)
    axial = logarithmic(sign * columns["axial_strain"], nominal)
    if test == "undrained":
        return axial, np.zeros_like(axial)
    if test == "oedometer":
        volume = axial
    elif "volumetric_strain" in columns:
        own = stated_sign(readings, settings, "volumetric_strain", "contraction")
        volume = logarithmic((own or sign) * columns["volumetric_strain"], nominal)
        if from_voids is None and not own and not _contracts_first(axial, volume, ratio):
            raise InputError(
                "its volumetric strain seems to have the other sign. Set `contraction`."
            )
    elif from_voids is not None:
        volume = from_voids
    elif "radial_strain" in columns:
        sign = readings.heading("radial_strain").compression or sign
        sides = 1 if test == "plane-strain" else 2
        volume = axial + sides * logarithmic(sign * columns["radial_strain"], nominal)
    else:
        raise InputError("it is drained but has no volume change. Set `columns` or `test`.")
    if np.ptp(volume) > 5 * np.ptp(axial) + CLEAR_STRAIN:
        raise InputError(
            f"its volume changes by {np.ptp(volume):.2%} over an axial strain of only "
            f"{np.ptp(axial):.2%}. Check the units of the two."
        )
    check_void_ratio(columns, volume)
    return axial, volume
