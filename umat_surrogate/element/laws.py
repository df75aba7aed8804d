"""The laws of mechanics that a material must keep, each as a measurement on seeded random paths."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from umat_surrogate.materials.material import State
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.tensors import (
    DUAL_BASIS,
    IDENTITY,
    TENSOR_STRAIN,
    pressure,
    to_matrix,
    to_voigt,
)

Random = np.random.Generator
Path = Float[np.ndarray, "steps points 6"]
POINTS = 200


def _log_uniform(rng: Random, low: float, high: float, shape: tuple[int, ...]) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


def _deviators(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    """Unit deviatoric strains."""
    coordinates = rng.normal(size=(*shape, 5))
    return coordinates / np.linalg.norm(coordinates, axis=-1, keepdims=True) @ DUAL_BASIS


def specimens(material: Surrogate, rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Starting stresses from 50 to 500 kPa, and void ratios over most of the model's range."""
    low, high = material.model.usual_void_ratios()
    ratios = rng.uniform(0, 0.25, (POINTS, 1)) * _deviators(rng, (POINTS,)) * TENSOR_STRAIN
    stress = -_log_uniform(rng, 50, 500, (POINTS, 1)) * (IDENTITY + ratios)
    return stress, rng.uniform(low, high, POINTS)


def random_path(rng: Random, steps: int, smallest: float = 1e-5, largest: float = 1e-3) -> Path:
    """Each step turns at random, and has a volume change of about 0.3 of its shear."""
    shape = (steps, POINTS)
    mixed = _deviators(rng, shape) + rng.normal(0, 0.3, (*shape, 1)) * IDENTITY / 3
    return _log_uniform(rng, smallest, largest, (*shape, 1)) * mixed


def run_path(material: Surrogate, state: State, path: Path, cuts: int = 1) -> tuple[Path, State]:
    """The stress after each step, with the step taken in `cuts` equal parts, and the last state."""
    stresses = []
    for strain in path:
        for _ in range(cuts):
            state = material.update(state, strain / cuts, tangent=False).state
        stresses.append(state.stress)
    return np.array(stresses), state


def _worked(material: Surrogate, rng: Random) -> State:
    start = material.initial_state(*specimens(material, rng))
    return run_path(material, start, random_path(rng, 5))[1]


def _relative(found: np.ndarray, wanted: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return np.abs(found - wanted).max(axis=axes) / np.abs(wanted).max(axis=axes)


def rotation(material: Surrogate, rng: Random) -> float:
    turn = Rotation.random(rng=rng).as_matrix()

    def turned(stress: np.ndarray) -> np.ndarray:
        return to_voigt(turn @ to_matrix(stress) @ turn.T)

    (stress, e), path = specimens(material, rng), random_path(rng, 10)
    plain, _ = run_path(material, material.initial_state(stress, e), path)
    turned_path = turned(path * TENSOR_STRAIN) / TENSOR_STRAIN
    other, _ = run_path(material, material.initial_state(turned(stress), e), turned_path)
    return _relative(other, turned(plain), (0, 2)).max()


def rest(material: Surrogate, rng: Random) -> float:
    state = _worked(material, rng)
    _, later = run_path(material, state, np.zeros((10, POINTS, 6)))
    return np.abs(later.variables - state.variables).max()


def refinement(material: Surrogate, rng: Random) -> float:
    start, path = material.initial_state(*specimens(material, rng)), random_path(rng, 20)
    coarse, fine = (run_path(material, start, path, cuts)[0] for cuts in (1, 100))
    first = start.stress[None]
    return _relative(np.vstack([first, coarse]), np.vstack([first, fine]), (0, 2)).max()


def tangent(material: Surrogate, rng: Random) -> float:
    state, strain, nudge = _worked(material, rng), random_path(rng, 1)[0], 1e-10

    def stress(change: np.ndarray) -> np.ndarray:
        return material.update(state, strain + change, tangent=False).stress

    slopes = [(stress(change) - stress(-change)) / (2 * nudge) for change in nudge * np.eye(6)]
    found = material.update(state, strain).tangent
    assert found is not None
    return _relative(np.stack(slopes, axis=2), found, (1, 2)).max()


def tension(material: Surrogate, rng: Random) -> float:
    directions = rng.normal(size=(30, POINTS, 6))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    path = _log_uniform(rng, 1e-8, 3e-2, (30, POINTS, 1)) * directions
    return -pressure(run_path(material, _worked(material, rng), path)[0]).min()


def work(material: Surrogate, rng: Random) -> float:
    """Ellipses in strain, with shear and volume out of phase, ten times round.

    A specimen that liquefies may give back the elastic energy that it started with, and no more.
    """
    angles = np.linspace(0, 2 * np.pi, 41)[:, None, None]
    size = _log_uniform(rng, 1e-5, 3e-3, (POINTS, 1))
    first, second = size * random_path(rng, 2, 1, 1)
    loop = np.diff(np.sin(angles) * first + np.cos(angles) * second, axis=0)
    start, path = material.initial_state(*specimens(material, rng)), np.tile(loop, (10, 1, 1))
    stresses = np.vstack([start.stress[None], run_path(material, start, path)[0]])
    increments = ((stresses[1:] + stresses[:-1]) / 2 * path).sum(axis=2)
    compliant = np.linalg.solve(material.elastic_stiffness(start), start.stress[..., None])[..., 0]
    stored = 0.6 * (start.stress * compliant).sum(axis=1)  # not 0.5, since the contacts are Hertz's
    released = np.where(pressure(stresses[-1]) < 1, stored, 0)
    return (-(increments.sum(axis=0) + released) / np.abs(increments).sum(axis=0)).max()


def stiffness(material: Surrogate, rng: Random) -> float:
    """After shear to anywhere between the start and the strength, in 100 directions each."""
    state = _worked(material, rng)
    push = _log_uniform(rng, 1e-5, 3e-3, (POINTS, 1)) * _deviators(rng, (POINTS,))
    for _ in range(20):  # in strain alone, so dense sand is stopped before it is crushed
        is_crushed = pressure(state.stress)[:, None] > 1000
        state = material.update(state, np.where(is_crushed, 0, push), tangent=False).state
    bound, worst = material.elastic_stiffness(state), 0.0
    for trial in range(100):
        strain = _deviators(rng, (POINTS,)) + rng.normal(0, 0.7, (POINTS, 1)) * IDENTITY / 3
        strain -= (trial % 2) * 2 * push / np.linalg.norm(push, axis=1, keepdims=True)
        strain *= _log_uniform(rng, 1e-7, 3e-5, (POINTS, 1))
        change = material.update(state, strain, tangent=False).stress - state.stress
        elastic = np.einsum("pi,pij,pj->p", strain, bound, strain)
        worst = max(worst, ((strain * change).sum(axis=1) / elastic).max())
    return worst


def noise(material: Surrogate, rng: Random) -> float:
    """A hundred loops of up to 4e-6."""
    loop = random_path(rng, 4, 1e-7, 1e-6)
    loop = np.concatenate([loop, -loop[rng.permutation(4)]])
    first = run_path(material, material.initial_state(*specimens(material, rng)), loop)[1]
    last = run_path(material, first, np.tile(loop, (100, 1, 1)))[1]
    return _relative(last.stress, first.stress, (1,)).max()


class Law(NamedTuple):
    statement: str
    measure: Callable[[Surrogate, Random], float]  # the worst of its paths
    limit: float


LAWS = (
    Law("Rotating the history rotates the stress (relative error)", rotation, 1e-9),
    Law("Zero increments change nothing (largest change)", rest, 1e-12),
    Law("Steps 100 times finer give the same stress (share of its peak)", refinement, 0.01),
    Law("The tangent is the derivative of the stress (relative error)", tangent, 1e-4),
    Law("Increments from 1e-8 to 3e-2 give no mean tension (kPa)", tension, 0.5),
    Law("Repeated strain loops give out no work (share of the gross)", work, 0.01),
    Law("No small increment is stiffer than elastic_stiffness (ratio of work)", stiffness, 1.0),
    Law("Tiny strain loops leave the stress as it was (relative change)", noise, 1e-9),
)
