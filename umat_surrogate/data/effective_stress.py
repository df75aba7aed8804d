"""The effective stresses of a triaxial or oedometer test, in kPa with compression positive."""

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.readings import Column, Readings

NORMAL_STRESSES = ("axial_stress", "radial_stress", "p")
LOWEST_STRESS = -2.0  # kPa; a liquefied specimen can read a little under zero
PRESSURISED = 10.0  # kPa; a pore pressure that moves less than this is steady
# A back pressure left in the stresses makes the soil seem weak. Sands mobilise at least this.
SAND_FRICTION = np.radians(26)
Stresses = dict[str, Column]


def stress_sign(columns: dict[str, Column]) -> float:
    """Soil cannot be in tension, so the sign of its normal stresses gives the convention."""
    normal = [v for k, v in columns.items() if k.removeprefix("effective_") in NORMAL_STRESSES]
    normal += [v for k, v in columns.items() if k in ("stress_11", "stress_33")]
    return -1.0 if normal and np.median(normal[0]) < 0 else 1.0


def _agree(found: Column | float, stated: float) -> bool:
    """As closely as a laboratory holds a pressure, in nine records of ten."""
    return bool(np.quantile(np.abs(found - stated), 0.9) <= 3 + 0.05 * stated)


def back_pressure(readings: Readings, settings: FileSettings) -> float | None:
    """The pore pressure at the start, if a column or a setting gives it."""
    stated = settings.number("back_pressure")
    for quantity in ("pore_pressure", "back_pressure"):
        if quantity in readings.columns:
            first = float(readings.columns[quantity][0])
            if stated is not None and not _agree(first, stated):
                raise InputError(
                    f"`back_pressure` = {stated:g} and {readings.called(quantity)}, which starts "
                    f"at {first:.4g} kPa, disagree. If that column is only the excess, name it in "
                    "`columns.excess_pore_pressure`."
                )
            return first
    return stated


def excess_pore_pressure(readings: Readings) -> Column | None:
    """The change since the start."""
    water = readings.columns.get("pore_pressure", readings.columns.get("excess_pore_pressure"))
    return None if water is None else water - water[0]


def _axial_and_radial(known: Stresses, readings: Readings) -> tuple[Column, Column] | None:
    axial, radial, p = (known.get(name) for name in NORMAL_STRESSES)
    q = readings.columns.get("q")
    q = None if q is None else q * (readings.heading("q").compression or 1)
    if axial is not None and radial is not None:
        return axial, radial
    if q is not None and radial is not None:
        return radial + q, radial
    if q is not None and p is not None:
        return p + 2 * q / 3, p - q / 3
    if q is not None and axial is not None:
        return axial, axial - q
    if p is not None and radial is not None:
        return 3 * p - 2 * radial, radial
    if p is not None and axial is not None:
        return axial, (3 * p - axial) / 2
    if radial is not None and "stress_ratio" in readings.columns:
        ratio = readings.columns["stress_ratio"]
        if readings.heading("stress_ratio").name.startswith("stressratio") and not (
            0.9 < ratio[0] < 1.1 or ratio.max() > 2.2
        ):
            raise InputError(
                f"{readings.called('stress_ratio')} could be σ1/σ3 or q/p. If it is the first, "
                "head it 'sigma1/sigma3'."
            )
        return radial * ratio, radial
    return None


def _beside_a_pore_pressure(readings: Readings, settings: FileSettings, plain: Stresses) -> bool:
    """Whether stresses with no prime are total, as is usual there, though some call p′ p."""
    u, pair = readings.columns["pore_pressure"], _axial_and_radial(plain, readings)
    if pair is None or any("total" in readings.heading(name).marks for name in plain):
        return True
    # The total cell pressure is what the apparatus holds steady.
    if np.ptp(u) > PRESSURISED:
        return bool(np.ptp(pair[1] + u) > 0.2 * np.ptp(pair[1]))
    if plain.keys() != {"p"} or settings.back_pressure is not None or _agree(u[0], 0):
        return True
    if pair[1][0] <= u[0] - LOWEST_STRESS:
        return False
    if (cell := settings.number("effective_cell_pressure")) is not None:
        return not _agree(pair[1][0], cell)
    raise InputError(
        f"{readings.called('p')} could be total or effective. If it is total, set "
        "`back_pressure`. If not, name it in `columns.effective_p`."
    )


def _shown_to_be_effective(readings: Readings, plain: Stresses, test: str) -> str | None:
    """How the record shows it, where nothing is known of the pore water."""
    headings = [readings.heading(name) for name in plain]
    if any("total" in h.marks or h.name.startswith("cell") for h in headings):
        return None
    pair = _axial_and_radial(plain, readings)
    if test == "undrained":
        if pair is None or "excess_pore_pressure" in readings.columns:
            return None
        moves = min(np.ptp(pair[1]), np.ptp(pair[0] + 2 * pair[1]) / 3) > 0.1 * pair[1][0]
        return "the lateral stress follows the pore pressure" if moves else None
    if test == "oedometer" or {"p", "coordination"} & readings.columns.keys():
        return "there is no pore pressure"
    if pair and (np.abs(pair[0] - pair[1]) > np.sin(SAND_FRICTION) * (pair[0] + pair[1])).any():
        return "there is no pore pressure, and the friction angle is a sand's"
    return None


def _pore_pressure(
    readings: Readings, settings: FileSettings, test: str, plain: Stresses
) -> Column | float:
    """What to take from the stresses that are not marked as effective."""
    columns, start = readings.columns, back_pressure(readings, settings)
    if "pore_pressure" in columns:
        if _beside_a_pore_pressure(readings, settings, plain):
            return columns["pore_pressure"]
        readings.notes.append("the stresses cannot be total beside that pore pressure")
        return 0
    has_water = test != "undrained" or "excess_pore_pressure" in columns
    if start is not None and has_water:
        return columns.get("back_pressure", start) + columns.get("excess_pore_pressure", 0)
    if not start and (reason := _shown_to_be_effective(readings, plain, test)):
        readings.notes.append(f"{reason}, so the stresses are taken as effective")
        return columns.get("excess_pore_pressure", 0)
    if not has_water:
        raise InputError(
            "it is undrained and has no pore pressure, so its stresses could be total or "
            "effective. If they are effective, name them so in `columns`."
        )
    raise InputError(
        "its stresses could be total or effective. Set `back_pressure`, which is 0 if they "
        "include none."
    )


def _meanings_of_cell_pressure(readings: Readings, settings: FileSettings) -> list[float]:
    """The effective lateral stresses at the start that `cell_pressure` could stand for."""
    cell, start = settings.number("cell_pressure"), back_pressure(readings, settings) or 0
    if cell is None:
        return []
    if start and cell <= start - LOWEST_STRESS:
        readings.notes.append("`cell_pressure` is not above the pore pressure, so it is effective")
        return [cell]
    if settings.back_pressure is not None:
        return [cell - start]
    return [cell] if _agree(start, 0) else [cell - start, cell]


def _stated_radial(readings: Readings, settings: FileSettings, test: str) -> Column:
    """σr′ from the settings, for a file that lacks it."""
    effective = settings.number("effective_cell_pressure")
    meanings = [effective] if effective else _meanings_of_cell_pressure(readings, settings)
    if not meanings:
        raise InputError(
            "its columns do not give both stresses. Set `cell_pressure`, "
            "`effective_cell_pressure` or `columns`."
        )
    if len(meanings) > 1:
        raise InputError(
            f"the pore pressure starts at {meanings[1] - meanings[0]:.4g} kPa, so `cell_pressure` "
            "could be total or effective. If it is total, set `back_pressure` too. If not, call it "
            "`effective_cell_pressure`."
        )
    excess = excess_pore_pressure(readings)
    if excess is None and test == "undrained":
        raise InputError("it is undrained, so `cell_pressure` needs a pore pressure beside it.")
    if not effective and settings.back_pressure and meanings[0] != settings.cell_pressure:
        readings.notes.append("`cell_pressure` is total, so the back pressure is taken from it")
    return np.full(len(readings.lines), meanings[0]) - (0 if excess is None else excess)


def check_cell_pressure(
    readings: Readings, settings: FileSettings, test: str, radial: Column
) -> None:
    """Against σr′, which with the excess pore pressure added must keep to it all along."""
    excess = excess_pore_pressure(readings)
    held = radial + excess if excess is not None else radial[:1] if test == "undrained" else radial
    for key in ("cell_pressure", "effective_cell_pressure"):
        if (stated := settings.number(key)) is None:
            continue
        is_total = key == "cell_pressure"
        meanings = _meanings_of_cell_pressure(readings, settings) if is_total else [stated]
        if not any(_agree(held, meaning) for meaning in meanings):
            stresses = [
                q for q in readings.columns if q.removeprefix("effective_") in NORMAL_STRESSES
            ]
            source = " and ".join(map(readings.called, stresses)) or "the other settings"
            raise InputError(
                f"`{key}` = {stated:g} and {source} disagree. Those give an effective cell "
                f"pressure of {held[0]:.4g} kPa at the start, and {held[-1]:.4g} at the end. Drop "
                "the setting, or list the wrong column in `ignore`."
            )


def effective_stresses(
    readings: Readings, settings: FileSettings, test: str
) -> tuple[Column, Column]:
    """σa′ and σr′. The latter is NaN in an oedometer that does not measure it."""
    columns, sign = readings.columns, stress_sign(readings.columns)
    if settings.back_pressure:
        back_pressure(readings, settings)
    known = {
        k: sign * columns[f"effective_{k}"] for k in NORMAL_STRESSES if f"effective_{k}" in columns
    }
    plain = {k: sign * columns[k] for k in NORMAL_STRESSES if k in columns and k not in known}
    is_enough = _axial_and_radial(known, readings) or (test == "oedometer" and known)
    if plain and not is_enough:
        pore = _pore_pressure(readings, settings, test, plain)
        known |= {name: values - pore for name, values in plain.items()}
    pair = _axial_and_radial(known, readings)
    if test == "oedometer":
        if not pair and "axial_stress" not in known:
            raise InputError("it has no axial stress. Set `columns`.")
        return pair or (known["axial_stress"], np.full(len(readings.lines), np.nan))
    if not pair and "radial_stress" not in known:
        known["radial_stress"] = _stated_radial(readings, settings, test)
        pair = _axial_and_radial(known, readings)
    if not pair:
        raise InputError("it has no q and no axial stress. Set `columns`.")
    check_cell_pressure(readings, settings, test, pair[1])
    return pair
