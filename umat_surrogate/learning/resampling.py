"""Laboratory records, thinned and smoothed to what training needs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from umat_surrogate.data.jitter import turning_points
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS

RECORDS = 60  # for a monotonic test
RECORDS_PER_LEG = 12  # at least
MOST_RECORDS = 1500
SEATING_STRESS = 4.0  # kPa; below it an oedometer measures its own bedding


def _rows(sequence: Sequence, pick: "np.ndarray | list[np.ndarray]") -> Sequence:
    """Each record is the mean of one group of rows."""
    names = ("strain", "stress", "void_ratio", "fabric", "coordination")
    means = {k: np.array([getattr(sequence, k)[rows].mean(axis=0) for rows in pick]) for k in names}
    return replace(sequence, **means | {"strain": means["strain"] - means["strain"][0]})


def resampled(sequence: Sequence) -> Sequence:
    """Records evenly spaced along the stress–strain curve, which keep every reversal."""
    if sequence.about.get("control") == "oedometer":
        vertical = -sequence.stress[:, 2]
        seated = np.flatnonzero(vertical >= SEATING_STRESS)
        return _rows(sequence, seated[:: -(-len(seated) // 200), None]) if len(seated) else sequence
    strain, stress = sequence.strain @ DEVIATOR_BASIS.T, sequence.stress @ DUAL_BASIS.T
    main = int(np.ptp(strain, axis=0).argmax())
    turns = turning_points(strain[:, main], stress[:, main])
    if np.ptp(np.delete(strain, main, axis=1), axis=0).max() > 0.5 * np.ptp(strain[:, main]):
        turns = [0, len(strain) - 1]
    count, groups = max(RECORDS // (len(turns) - 1), RECORDS_PER_LEG), [np.array([0])]
    for start, end in pairwise(turns):
        # The root of the strain crowds the records just after a turn.
        steps = np.linalg.norm(np.diff(strain[start : end + 1], axis=0), axis=1)
        along = np.sqrt(np.cumsum(steps) / max(steps.sum(), 1e-30))
        bins = np.floor(along[:-1] * count)
        groups += np.split(np.arange(start + 1, end), np.flatnonzero(np.diff(bins)) + 1)
        groups.append(np.array([end]))
    return _rows(sequence, [rows for rows in groups if len(rows)][:MOST_RECORDS])
