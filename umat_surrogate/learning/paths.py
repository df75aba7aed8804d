"""Sequences as the arrays that training reads: substeps to drive the cell, and records to fit."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jax import tree
from jaxtyping import Float, Int

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.learning.replay import starting_stress
from umat_surrogate.mechanics.scales import REFERENCE_PRESSURE, Scales
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS, IDENTITY, pressure

MAX_RECORDS = 5000  # in one sequence; gradients through more are of no use
FIRST_SUBSTEP = 0.12  # on the strain clock, after a turn
SUBSTEP_GROWTH = 0.8  # a substep's length, as a share of the distance since the turn
LARGEST_PRESSURE_STEP = 0.5  # in ln p
SPARE_SUBSTEPS = 1.15  # room for random cuts, so that no one step size is learned
CONTROLLED_STRESS = {"drained": 0, "oedometer": 2}
STEPS_PER_CUT = 400  # how often training cuts the paths into new substeps
Tree = TypeVar("Tree")


class Records(NamedTuple):
    """What was measured, compression positive. Short sequences repeat their last record."""

    strain: Float[np.ndarray, "records 5 *paths"]  # deviatoric
    pressure: Float[np.ndarray, "records *paths"]
    ratio: Float[np.ndarray, "records 5 *paths"]
    fabric: Float[np.ndarray, "records 5 *paths"]  # NaN where it was not measured
    log_volume: Float[np.ndarray, "records *paths"]
    real: Float[np.ndarray, "records *paths"]  # 0 in the padding


class Substeps(NamedTuple):
    strain: Float[np.ndarray, "substeps 5 *paths"]  # Δe
    pressure: Float[np.ndarray, "substeps *paths"]  # at the substep's end
    lead: Float[np.ndarray, "substeps *paths"]  # where its gates are taken: 0 after a turn, or ½


class Paths(NamedTuple):
    records: Records
    substeps: Substeps
    record_substeps: Int[np.ndarray, "records *paths"]  # how many substeps precede each record
    grading: Float[np.ndarray, "*paths"]
    # In a laboratory test `pressure` is the stress that was controlled, which is p·(1 + axis:r).
    # The measured p would give away q, and an oedometer does not measure it at all.
    axis: Float[np.ndarray, "5 *paths"] | None


def measured(sequence: Sequence, scales: Scales) -> Records:
    if not 2 <= len(sequence) <= MAX_RECORDS:
        raise InputError(
            f"Sequence {sequence.name} has {len(sequence)} records. Training takes 2 to "
            f"{MAX_RECORDS}."
        )
    needed = (sequence.strain, sequence.stress[:, 2:], sequence.void_ratio[0])
    if not all(np.isfinite(values).all() for values in needed):
        raise InputError(f"Sequence {sequence.name} lacks a stress, a strain or its void ratio.")
    stress = np.vstack([starting_stress(sequence), sequence.stress[1:]])
    p = pressure(stress)
    ratio = -stress @ DUAL_BASIS.T / (np.maximum(p, 0)[:, None] + scales.tension)
    if (axis := CONTROLLED_STRESS.get(sequence.about.get("control", ""))) is not None:
        p = -stress[:, axis]
    if p[0] <= 0:
        raise InputError(f"Sequence {sequence.name} starts in tension. Compression is negative.")
    p = np.maximum(p, 0)
    volume_change = (sequence.strain - sequence.strain[0]) @ IDENTITY
    return Records(
        strain=-sequence.strain @ DEVIATOR_BASIS.T,
        pressure=p,
        ratio=ratio,
        fabric=sequence.fabric @ DUAL_BASIS.T / scales.fabric,
        log_volume=np.log1p(sequence.void_ratio[0]) + volume_change,
        real=np.ones(len(p)),
    )


def _needed_cuts(records: Records, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    """Positions, counted in records, that resolve each turn; and the records that start a turn."""
    steps = np.diff(records.strain, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    directions = steps / np.maximum(lengths, 1e-12)[:, None]
    bends = np.linalg.norm(np.diff(directions, axis=0, prepend=-directions[:1]), axis=1)
    level = (records.pressure / REFERENCE_PRESSURE) ** (2 / 3) + scales.floor_overlap
    clock = (
        lengths
        / np.sqrt(scales.elastic_strain * scales.quickest_strain)
        / np.sqrt(level[:-1] * level[1:])
    )
    pressure_steps = 1.5 * np.abs(np.diff(np.log(level)))
    cuts, turns, since_turn = [0.0], [0], 0.0
    for record, x in enumerate(clock):
        if bends[record] > 0.9:
            since_turn = 0.0
            turns.append(record)
        largest = 1 / min(np.ceil(pressure_steps[record] / LARGEST_PRESSURE_STEP + 1e-9), 4)
        done = 0.0
        while done < 1:
            allowed = FIRST_SUBSTEP + SUBSTEP_GROWTH * since_turn
            share = min(allowed / max(x, 1e-12), largest)
            share = 1 - done if done + 1.3 * share >= 1 else share
            done, since_turn = done + share, since_turn + share * x
            done = 1.0 if done > 1 - 1e-9 else done
            cuts.append(record + done)
    return np.union1d(cuts, _reloading_cuts(level)), np.array(turns)


def _reloading_cuts(level: np.ndarray) -> np.ndarray:
    """Just before and where a reloading passes its preload, at which sand softens sharply."""
    highest, before, after = np.maximum.accumulate(level)[:-1], level[:-1], level[1:]
    cuts = []
    for share in (0.94, 1.0):
        passes = (before < 0.97 * share * highest) & (after > 1.01 * share * highest)
        (records,) = np.nonzero(passes)
        cuts.append(records + (share * highest - before)[passes] / (after - before)[passes])
    return np.concatenate(cuts)


class PathSet:
    """Sequences that can be cut into substeps again and again, differently each time."""

    def __init__(self, sequences: list[Sequence], scales: Scales) -> None:
        self.records = [measured(sequence, scales) for sequence in sequences]
        self.grading = np.log([(s.uniformity or scales.uniformity) for s in sequences])
        self.grading -= np.log(scales.uniformity)
        axes = [CONTROLLED_STRESS.get(s.about.get("control", "")) for s in sequences]
        rows = [np.zeros(5) if axis is None else DEVIATOR_BASIS[:, axis] for axis in axes]
        self.axes = np.array(rows) if np.any(rows) else None
        self._cuts = [_needed_cuts(records, scales) for records in self.records]
        needs = np.array([len(cuts) - 1 for cuts, _ in self._cuts])
        typical = np.median([len(sequence) for sequence in sequences])
        self.substep_count = int(max(needs.max(), SPARE_SUBSTEPS * np.median(needs), typical))
        self.record_count = max(map(len, sequences))

    def __len__(self) -> int:
        return len(self.records)

    def cut(self, rng: np.random.Generator) -> Paths:
        """All the paths, with the path as the first axis. The loss wants `paths_last` of them."""
        paths = [self._cut_one(index, rng) for index in range(len(self))]
        return tree.map(lambda *leaves: np.stack(leaves), *paths)

    def _cut_one(self, index: int, rng: np.random.Generator) -> Paths:
        records, (cuts, turns) = self.records[index], self._cuts[index]
        last = len(records.real) - 1
        # Spare cuts come in bursts, so that some stretches are followed in very small steps.
        spare = self.substep_count + 1 - len(cuts)
        centres = rng.uniform(0, last, size=max(spare // 4, 1))
        extra = (rng.choice(centres, spare) + rng.uniform(0, 1, spare)) % last
        cuts = np.sort(np.concatenate([cuts, extra]))

        def at_cuts(values: np.ndarray) -> np.ndarray:
            return np.interp(cuts, np.arange(last + 1), values)

        strain = np.stack([at_cuts(component) for component in records.strain.T], axis=1)
        substeps = Substeps(
            strain=np.diff(strain, axis=0),
            pressure=at_cuts(records.pressure ** (2 / 3))[1:] ** 1.5,
            lead=np.where(np.isin(cuts[:-1], turns), 0.0, 0.5),
        )
        rows = np.minimum(np.arange(self.record_count), last)
        padded = Records(*(column[rows] for column in records))
        padded = padded._replace(real=1.0 * (np.arange(self.record_count) <= last))
        axis = None if self.axes is None else self.axes[index]
        return Paths(padded, substeps, np.searchsorted(cuts, rows), self.grading[index], axis)


def paths_last(paths: Tree, chosen: Any = slice(None)) -> Tree:
    return tree.map(lambda rows: np.moveaxis(rows[chosen], 0, -1), paths)


def batches(paths: PathSet, size: int, seed: int, labels: Any = None) -> Callable[[int], Any]:
    """The batch of each training step; with the same rows of `labels`, if there are any."""

    @lru_cache(maxsize=1)
    def cut(number: int) -> Any:
        pieces = paths.cut(np.random.default_rng([seed, 0, number]))
        return pieces if labels is None else (pieces, labels)

    def batch_at(step: int) -> Any:
        rng = np.random.default_rng([seed, 1, step])
        chosen = rng.choice(len(paths), min(size, len(paths)), replace=False)
        return paths_last(cut(step // STEPS_PER_CUT), chosen)

    return batch_at
