"""What the training data covers: the scale of its densities, and the range that a model reports."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from scipy.optimize import linprog

from umat_surrogate.cells.cell import Cell
from umat_surrogate.cells.memory import range_coordinates
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.learning.loss import follow
from umat_surrogate.learning.paths import Paths
from umat_surrogate.materials.model_file import TrainingRange
from umat_surrogate.mechanics.density import VoidRatioLimits, density_limits, fit_over_gradings
from umat_surrogate.mechanics.scales import Equations, Scales, quadratic, radius_for
from umat_surrogate.mechanics.tensors import DUAL_BASIS, pressure

STRAY_SHARE = 2e-4  # of the records, at each end, are too few to count as covered
NARROWEST = 0.02  # half-width of the range in a quantity that the data does not vary
STRONG_RATIO = 1.0  # |s|/p, which smooth spheres stay under
SAND_SCALES: dict[str, Any] = {
    "log_volume_spread": 0.06, "elastic_strain": 8e-4, "rearrangement_strain": 5e-4,
    "compliance": 4e-3, "strength_bound": 1.75, "fabric": 0.3,
    "equations": Equations(compliance_range=8.0, preload_gain=4.0, core_radius=radius_for(8e-4)),
}  # fmt: skip


def _is_strong(sequences: list[Sequence]) -> bool:
    """Whether the stress ratios are those of real sand, which spheres' scales cannot hold."""
    stress = np.vstack([sequence.stress for sequence in sequences])
    solid = stress[pressure(stress) > 10]
    ratios = np.linalg.norm(solid @ DUAL_BASIS.T, axis=1) / pressure(solid)
    return bool(len(ratios) and np.quantile(ratios, 0.99) > STRONG_RATIO)


def fit_scales(sequences: list[Sequence], limits: list[VoidRatioLimits]) -> Scales:
    """The default grading is the commonest. The middling density is a fit to the starts, or
    for a sand that has limits, whose starts scatter widely, it is halfway between those."""
    uniformity = np.array([s.uniformity or Scales.uniformity for s in sequences])
    gradings, counts = np.unique(uniformity, return_counts=True)
    default = float(gradings[counts.argmax()])
    log_volume = np.log1p([s.void_ratio[0] for s in sequences])
    is_sand = _is_strong(sequences)
    if is_sand and limits:
        middle = np.mean(density_limits(limits, default), axis=0)
        log_volume = np.log1p(quadratic(middle, np.log(uniformity / default)))
    degree = 2 if len(gradings) >= 10 else min(len(gradings) - 1, 1)
    scales = Scales(fit_over_gradings(uniformity, default, log_volume, degree), uniformity=default)
    return replace(scales, **SAND_SCALES) if is_sand else scales


def _visited(cell: Cell, paths: Paths) -> Float[np.ndarray, "records coordinates"]:
    states = jax.jit(lambda paths: follow(cell, paths))(paths)
    states = states._replace(log_volume=paths.records.log_volume)
    coordinates = jax.vmap(lambda memory: range_coordinates(memory, cell.scales))(states)
    return np.moveaxis(np.asarray(coordinates, dtype=float), 1, 2)[paths.records.real > 0]


def training_range(cell: Cell, *sets: Paths) -> TrainingRange:
    """A box round the states that the cell visits, with its edges cut to follow correlations."""
    points = np.vstack([_visited(cell, paths) for paths in sets])
    axes = np.diag(1 / np.maximum(np.ptp(points, axis=0) / 2, NARROWEST))
    diagonals = [a + sign * b for a, b in combinations(axes, 2) for sign in (1, -1)]
    faces = np.array([*axes, *diagonals])
    low, high = np.quantile(points @ faces.T, [STRAY_SHARE, 1 - STRAY_SHARE], axis=0)
    half_widths = np.maximum((high - low) / 2, 0.5)

    def span(values: np.ndarray) -> tuple[float, float]:
        return float(values.min()), float(values.max())

    return TrainingRange(
        pressure=span(np.concatenate([paths.records.pressure.ravel() for paths in sets])),
        uniformity=span(
            cell.scales.uniformity * np.exp(np.concatenate([paths.grading for paths in sets]))
        ),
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
