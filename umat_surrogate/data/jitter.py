"""Telling real load reversals from a sensor's jitter."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int

Column = Float[np.ndarray, " records"]
CLEAR_SHARE = 0.05  # of a quantity's range; a retreat this large is no jitter


def turning_points(drive: Column, response: Column) -> list[int]:
    """The first record, each real reversal of `drive`, and its last extreme.

    A reversal is a clear retreat of `drive`, or one beyond its noise that `response` follows.
    """
    noise = 1.5 * np.median(np.abs(np.diff(drive, 2))) / np.sqrt(6)
    clear, answered = CLEAR_SHARE * np.ptp(drive), CLEAR_SHARE * np.ptp(response)
    x, y = drive.tolist(), response.tolist()

    def has_left(record: int, origin: int, sign: float) -> bool:
        moved, answer = sign * (x[record] - x[origin]), sign * (y[record] - y[origin])
        return moved > clear or (moved > 6 * noise and answer > answered)

    first = next((k for k in range(len(x)) if has_left(k, 0, 1) or has_left(k, 0, -1)), len(x) - 1)
    turns, extreme, sign = [0], first, np.sign(x[first] - x[0]).item()
    for record in range(first + 1, len(x)):
        if sign * (x[record] - x[extreme]) > 0:
            extreme = record
        elif has_left(record, extreme, -sign):
            turns.append(extreme)
            extreme, sign = record, -sign
    return [*turns, extreme]


def steady_records(drive: Column, response: Column) -> Int[np.ndarray, " kept"]:
    """The records that take `drive` further than it has been since the last real reversal."""
    turns, kept = turning_points(drive, response), [np.zeros(1, dtype=int)]
    for start, end in pairwise(turns):
        ahead = np.sign(drive[end] - drive[start]) * drive[start : end + 1]
        kept.append(start + 1 + np.flatnonzero(ahead[1:] > np.maximum.accumulate(ahead)[:-1]))
    return np.concatenate(kept)


def with_loading_records(kept: Int[np.ndarray, " kept"], response: Column) -> Int[np.ndarray, " n"]:
    """Puts back the records between two kept ones that are far apart in `response`.

    There the strain gauge stuck or wandered while the load rose, so the stresses are still real.
    """
    clear, rows = CLEAR_SHARE * np.ptp(response), [kept]
    for leap in np.flatnonzero(np.abs(np.diff(response[kept])) > 2 * clear):
        between = np.arange(kept[leap], kept[leap + 1])
        rows.append(between[np.abs(response[between] - response[kept[leap]]) > clear / 5])
    return np.unique(np.concatenate(rows))
