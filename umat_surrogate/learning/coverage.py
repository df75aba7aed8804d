"""What the training data covers: the scale of its densities, and the range that a model reports."""

from dataclasses import replace
from itertools import combinations

import jax
import numpy as np
from scipy.optimize import linprog

from umat_surrogate.cells.cell import Cell
from umat_surrogate.cells.memory import range_coordinates
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.learning.loss import follow
from umat_surrogate.learning.paths import Paths
from umat_surrogate.materials.model_file import TrainingRange
from umat_surrogate.mechanics.scales import Scales

STRAY_SHARE = 2e-4  # of the records, at each end, are too few to count as covered
NARROWEST = 0.02  # half-width of the range in a quantity that the data does not vary


def fit_scales(sequences: list[Sequence]) -> Scales:
    """The default grading is the commonest, and the middling density is a fit to the starts."""
    uniformity = np.array([s.uniformity or Scales.uniformity for s in sequences])
    gradings, counts = np.unique(uniformity, return_counts=True)
    default = float(gradings[counts.argmax()])
    log_volume = np.log1p([s.void_ratio[0] for s in sequences])
    degree = 2 if len(gradings) >= 10 else min(len(gradings) - 1, 1)
    fit = np.polynomial.polynomial.polyfit(np.log(uniformity / default), log_volume, degree)
    constant, linear, quadratic = np.pad(fit, (0, 2 - degree)).tolist()
    return Scales(log_volume=(constant, linear, quadratic), uniformity=default)


def training_range(cell: Cell, paths: Paths) -> TrainingRange:
    """A box round the states that the cell visits, with its edges cut to follow correlations."""
    states = jax.jit(lambda paths: follow(cell, paths))(paths)
    states = states._replace(log_volume=paths.records.log_volume)
    coordinates = jax.vmap(lambda memory: range_coordinates(memory, cell.scales))(states)
    points = np.moveaxis(np.asarray(coordinates, dtype=float), 1, 2)[paths.records.real > 0]

    axes = np.diag(1 / np.maximum(np.ptp(points, axis=0) / 2, NARROWEST))
    diagonals = [a + sign * b for a, b in combinations(axes, 2) for sign in (1, -1)]
    faces = np.array([*axes, *diagonals])
    low, high = np.quantile(points @ faces.T, [STRAY_SHARE, 1 - STRAY_SHARE], axis=0)
    half_widths = np.maximum((high - low) / 2, 0.5)

    def span(values: np.ndarray) -> tuple[float, float]:
        return float(values.min()), float(values.max())

    return TrainingRange(
        pressure=span(paths.records.pressure),
        uniformity=span(cell.scales.uniformity * np.exp(paths.grading)),
        looseness=span(points[:, 1]),
        faces=faces / half_widths[:, None],
        centres=(high + low) / 2 / half_widths,
    )


def widened(old: TrainingRange, new: TrainingRange) -> TrainingRange:
    """`old`, with its faces moved out to hold `new`."""
    both = np.vstack([new.faces, -new.faces]), np.r_[1 + new.centres, 1 - new.centres]

    def reach(face: np.ndarray) -> float:
        return -linprog(-face, *both, bounds=(None, None)).fun

    low = np.minimum(old.centres - 1, [-reach(-face) for face in old.faces])
    high = np.maximum(old.centres + 1, [reach(face) for face in old.faces])

    def span(name: str) -> tuple[float, float]:
        values = (*getattr(old, name), *getattr(new, name))
        return min(values), max(values)

    return replace(
        old,
        pressure=span("pressure"),
        uniformity=span("uniformity"),
        looseness=span("looseness"),
        faces=old.faces * (2 / (high - low))[:, None],
        centres=(high + low) / (high - low),
    )
