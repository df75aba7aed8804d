"""The tests in a table, each rid of its empty cells and checked for a logger's faults."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.columns import kind_of
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.readings import Column, Readings
from umat_surrogate.data.tables import left_out

# What loggers write for "no reading": nines, and the ends of a 16-bit range.
_SENTINEL = re.compile(r"9{3,}(\.9+|\.25)?|99\.9+|[67]999|8888|3276[78]|6553[56]")
# A jump under these is never a fault: in kPa, as a fraction, and in the void ratio.
SMALL_JUMP = {"stress": 20.0, "strain": 5e-3, "other": 0.05}
SIDEWAYS = {"q", "stress_ratio", "radial_stress", "effective_radial_stress", "stress_11"}


def _label(value: float | str) -> str:
    return f"{value:g}" if isinstance(value, float) else value.strip().lower()


def split_tests(readings: Readings, settings: FileSettings) -> dict[str, Readings]:
    """By their labels in the column `test`. One test alone has the label ""."""
    stages = readings.labels.get("stage", np.array([], dtype=object))
    known = {_label(stage): stage for stage in dict.fromkeys(stages)}
    if settings.stage is not None and not known:
        raise InputError("`stage` is set, but it has no such column. Set `columns.stage`.")
    if settings.stage is not None and _label(settings.stage) in known:
        readings = readings.where(stages == known[_label(settings.stage)])
    elif settings.stage is not None or len(known) > 1:
        raise InputError(f"set `stage` to the one to import, of: {', '.join(known.values())}.")
    labels = readings.labels.get("test", np.zeros(len(readings.lines)))
    tests = pd.Series(labels).groupby(labels, sort=False).indices
    if len(tests) < 2:
        return {"": readings}
    return {label: readings.where(rows) for label, rows in tests.items()}


def without_blanks(readings: Readings) -> Readings:
    columns, notes = readings.columns, readings.notes
    for quantity, values in list(columns.items()):
        given = values[np.isfinite(values)]
        is_unused = quantity == "void_ratio" and not given.any()
        if not len(given) or is_unused:
            notes.append(f"the column {readings.called(quantity)} is empty")
            del columns[quantity], readings.headings[quantity]
        elif quantity.endswith("void_ratio") and np.ptp(given) == 0:
            # One value beside a changing volume, or on the first row alone, is the initial one.
            volume = columns.get("volumetric_strain", np.zeros(1))
            if len(given) == 1 or np.nanmax(np.abs(volume), initial=0) > 0:
                readings.rename(quantity, "initial_void_ratio")
                columns["initial_void_ratio"] = np.full_like(values, given[0])
    blanks = {quantity: np.isnan(values) for quantity, values in columns.items()}
    gaps = np.any(list(blanks.values()), axis=0)
    if gaps.mean() > 0.5:
        worst = max(blanks, key=lambda quantity: blanks[quantity].sum())
        raise InputError(
            f"most of its rows have an empty cell, first in {readings.called(worst)} on "
            f"{readings.line_word} {readings.lines[blanks[worst].argmax()]}. Fill them, or list "
            "the column in `ignore`."
        )
    if gaps.any():
        notes.append(left_out(readings.lines[gaps], readings.line_word, "an empty cell"))
    return readings.where(~gaps)


def _sentinels(x: Column, as_written: Column, small: float) -> Bool[np.ndarray, " records"]:
    """Such a number is a reading only if the column passes through it in ordinary steps."""
    suspect = np.abs(as_written) > 99
    nearly_whole = np.abs(100 * as_written - np.rint(100 * as_written)) < 0.11
    values = np.unique(np.abs(as_written[suspect & nearly_whole]))
    codes = [value for value in values.tolist() if _SENTINEL.fullmatch(f"{value:.9g}")]
    suspect = np.isin(np.abs(as_written), codes)
    if suspect.all() or not suspect.any():
        return np.zeros(len(x), dtype=bool)
    others = np.flatnonzero(~suspect)
    after = np.searchsorted(others, np.arange(len(x)))
    around = x[others[np.stack([after - 1, after]).clip(0, len(others) - 1)]]
    off = np.maximum(x - around.max(axis=0), around.min(axis=0) - x)
    return suspect & (off > max(small, 1.5 * np.abs(np.diff(x[others])).max(initial=0)))


def _far_out(x: Column, small: float, factor: float) -> Bool[np.ndarray, " records"]:
    """One value that dwarfs all the others."""
    largest = np.abs(x) == np.abs(x).max()
    others = np.abs(x[~largest])
    return largest & (len(others) > 3 and np.abs(x).max() > factor * others.max() + small)


def _spikes(x: Column, small: float) -> Bool[np.ndarray, " records"]:
    """A leap away and straight back, among steps that are far smaller."""
    steps = np.pad(np.diff(x), 2, mode="constant")
    before, away, back, after = (steps[k : k + len(x)] for k in range(4))
    leap = np.where(away * back < 0, np.minimum(np.abs(away), np.abs(back)), 0)
    calm = np.abs([before, away + back, after]).max(axis=0)
    return (leap > max(small, 0.3 * np.ptp(x))) & (leap > 8 * calm)


def _check_readings(readings: Readings) -> None:
    columns, faults = readings.columns, []
    # An oedometer's load may grow tenfold in one step.
    factor = 3 if SIDEWAYS & columns.keys() else 12
    axial = columns.get("axial_strain", columns.get("void_ratio", np.zeros(len(readings.lines))))
    steps = np.pad(np.diff(axial), 1)
    turns = steps[:-1] * steps[1:] < 0  # a real unloading may take just one record
    is_simulated = bool({"stress_11", "outer_radius", "coordination"} & columns.keys())
    for quantity, values in columns.items():
        if quantity.startswith(("coordination", "anisotropy")):
            continue
        kind, as_written = kind_of(quantity), values / readings.factors.get(quantity, 1)
        small = SMALL_JUMP[kind] * (np.median(np.abs(values)) if "length" in quantity else 1)
        starts = np.flatnonzero(np.diff(values, prepend=np.nan))  # a fault may last several rows
        spikes = np.zeros(len(values), dtype=bool)
        is_brief = np.diff(starts, append=len(values)) <= min(3, len(values) // 6)
        spikes[starts] = _spikes(values[starts], small) & is_brief
        wrong = _sentinels(values, as_written, small) | _far_out(values, small, factor)
        if not is_simulated:  # grains that slip do send a burst through the stress
            wrong |= spikes & ~(turns & (kind == "stress" or quantity == "stress_ratio"))
        faults += [(wrong.argmax(), quantity, as_written[wrong.argmax()])] if wrong.any() else []
    if faults:
        row, quantity, value = min(faults)
        raise InputError(
            f"on {readings.line_word} {readings.lines[row]}, {readings.called(quantity)} jumps to "
            f"{value:g}, which is a logger's fault and no reading. Empty that cell to leave the "
            "row out."
        )


def _strain_restarts(x: Float[np.ndarray, "records strains"]) -> Bool[np.ndarray, " steps"]:
    """The strain falls back to its start in one step, longer than any before, and then goes on."""
    reach, steps = (np.linalg.norm(v, axis=1) for v in (x - x[0], np.diff(x, axis=0)))
    longest_before = np.maximum.accumulate(np.r_[0, steps[:-1]])
    return (
        (reach[1:] < 0.15 * reach[:-1])
        & (steps > np.maximum(1.25 * longest_before, SMALL_JUMP["strain"] / 5))
        & (np.r_[steps[1:], 0] < 0.7 * steps)
    )


def _loading_restarts(load: Column, strain: Column) -> Bool[np.ndarray, " steps"]:
    """In an oedometer. A specimen that was only unloaded would reload to about where it was."""
    restarts = np.zeros(len(load) - 1, dtype=bool)
    drops = np.flatnonzero(load[1:] < 0.3 * load[:-1])
    for drop, end in zip(drops, [*drops[1:], len(load)], strict=False):
        reloaded = strain[drop + 1 : end + 1][load[drop + 1 : end + 1] <= 1.01 * load[drop]]
        reach = strain[drop] - strain[0]
        further = np.sign(reach) * (reloaded - strain[drop])
        is_elsewhere = further.max() > 0.25 * abs(reach) or further[0] < -1.5 * abs(reach)
        restarts[drop] = is_elsewhere and load[drop] == load[: drop + 1].max()
    return restarts


def _check_is_one_test(readings: Readings) -> None:
    columns = readings.columns
    strains = [v for q, v in columns.items() if q == "axial_strain" or q.startswith("strain_")]
    strains += [v / v[0] for q, v in columns.items() if q.startswith("length") and v[0]]
    load = columns.get("axial_stress", columns.get("effective_axial_stress"))
    is_oedometer = load is not None and not SIDEWAYS & columns.keys()
    if is_oedometer and "void_ratio" in columns:
        strains.append(columns["void_ratio"] / 2)
    if not strains:
        return
    restarts = _strain_restarts(np.column_stack(strains))
    if "length_1" in columns:  # the next packing has a box of its own
        steps = np.abs(np.diff(np.column_stack(strains), axis=0)).max(axis=1)
        restarts |= steps > np.maximum(
            5 * np.maximum(np.r_[0, steps[:-1]], np.r_[steps[1:], 0]), 0.02
        )
    if is_oedometer and load is not None:
        restarts |= _loading_restarts(np.abs(load), strains[-1])
    if restarts.any():
        raise InputError(
            f"on {readings.line_word} {readings.lines[1 + restarts.argmax()]} it starts again, as "
            "if a second test followed the first. Give each its own file or sheet, or add a "
            "column `test`."
        )


def check_record(readings: Readings) -> None:
    if len(readings.lines) < 3:
        raise InputError(f"it has {len(readings.lines)} records, and a test needs at least 3.")
    _check_readings(readings)
    _check_is_one_test(readings)
