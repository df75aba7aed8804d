"""From a model of spheres and a few laboratory tests to a model of that sand (docs/own-sand.md).

First the cell's physical scales are fitted, which makes it a similar sand of the right strength,
stiffness and density. Then its weights follow the tests, while it rehearses that similar sand on
short paths with reversals, of which the tests say little.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.cells.cell import Cell
from umat_surrogate.cells.strength import stress_ratio
from umat_surrogate.cells.weights import build_cell
from umat_surrogate.core.errors import InputError
from umat_surrogate.data.sequences import Sequence
from umat_surrogate.learning.coverage import training_range, widened
from umat_surrogate.learning.loss import follow, loss_terms, penalty
from umat_surrogate.learning.optimiser import Weights, minimise
from umat_surrogate.learning.paths import Paths, PathSet, batches, paths_last
from umat_surrogate.learning.rehearsal import loops, rehearsal, work_given_out
from umat_surrogate.learning.resampling import resampled
from umat_surrogate.learning.scores import errors_by_test
from umat_surrogate.materials.model_file import Model, fitted_core
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.scales import Scales, radius_for
from umat_surrogate.mechanics.tensors import DUAL_BASIS, pressure, triaxial_stress

MAX_TESTS = 2000
# The search starts from a typical quartz sand, and stays near it in what the tests leave open.
TYPICAL = {
    "elastic_strain": 4e-3, "rearrangement_strain": 2e-4, "compliance": 4e-3, "dilatancy": 2.5,
    "strengthening": 0.9, "log_volume_spread": 0.07,
}  # fmt: skip
# How firmly each is held there. The tests fix the elastic strain poorly.
FIRMNESS = np.array([3.0, *[0.02] * len(TYPICAL)])
SCALE_STEPS, STEPS = 400, 2200
RATIO_ERROR, K0_ERROR = 0.03, 0.15  # in s/p
USUAL_K0_RATIO = -triaxial_stress(1, 0.43) @ DUAL_BASIS.T / pressure(triaxial_stress(1, 0.43))
# By the kind of test: its weight, and the volumetric strain that is an error of 1.
KINDS = {"drained": (1.0, 2e-3), "undrained": (0.2, 7e-4), "oedometer": (0.3, 1e-3)}
REHEARSAL_WEIGHT = 0.1
LONGEST_REHEARSAL = 5.0  # in elastic strains
WORK_WEIGHT, WORK_MARGIN = 15.0, 0.02
DENSITY_BLUR, PRESSURE_BLUR = 0.005, 0.06  # in ln(1 + e) and in ln p
ANCHOR = 0.005  # on the weights' squared distance from the spheres'
LEARNING_RATE = 2e-3
Report = Callable[[int, int, str], None]


def _scales(first: Scales, logs: Any, exp: Callable = jnp.exp) -> Scales:
    """The last of `logs` shifts the middling density."""
    values = {key: value * exp(logs[k]) for k, (key, value) in enumerate(TYPICAL.items())}
    middling = first.log_volume[0] + TYPICAL["log_volume_spread"] * logs[-1]
    bound = 1.15 / (values["strengthening"] ** 8 + 1) ** 0.125  # keeps I + κ·r positive
    return replace(first, **values, log_volume=(middling, 0.0, 0.0), strength_bound=bound)


def _misfit(cell: Cell, paths: Paths, kinds: Float[Array, "2 paths"]) -> Float[Array, ""]:
    records, states = paths.records, follow(cell, paths)
    ratio = jax.vmap(lambda r: stress_ratio(r, cell.scales))(states.tensors[:, 0])
    weight = records.real * kinds[0] / records.real.sum(axis=0) * len(records.real)
    measured = jnp.isfinite(records.ratio[:, 0]) * (records.pressure > 3)
    ratio_error = ((ratio - jnp.nan_to_num(records.ratio)) ** 2).sum(axis=1) / RATIO_ERROR**2
    volume_error = ((states.log_volume - records.log_volume) / kinds[1]) ** 2
    # With no lateral stress to fit, K0 in first loading is only kept near a usual one.
    first_loading = jnp.isnan(records.ratio[:, 0]) * (
        records.pressure >= jax.lax.cummax(jnp.asarray(records.pressure))
    )
    k0_error = ((ratio - USUAL_K0_RATIO[:, None]) ** 2).sum(axis=1) / K0_ERROR**2
    return (
        penalty(ratio_error, weight * measured)
        + penalty(volume_error, weight)
        + penalty(k0_error, weight * first_loading)
    )


def fit(parent: Model, sequences: list[Sequence], steps: int, seed: int, report: Report) -> Model:
    middling = float(np.mean(np.log1p([s.void_ratio[0] for s in sequences])))
    first = replace(parent.scales, log_volume=(middling, 0.0, 0.0))
    paths = PathSet(sequences, _scales(first, np.zeros(len(TYPICAL) + 1), np.exp))
    kinds = np.array([KINDS.get(s.about.get("control", ""), KINDS["drained"]) for s in sequences])
    exact_at = batches(paths, 24, seed, kinds)

    def tests_at(step: int) -> Any:
        """Each test is blurred, so that the fit cannot know it by its density and pressure."""
        batch, labels = exact_at(step)
        denser, higher = np.random.default_rng([seed, 2, step]).normal(size=labels.shape)
        factor, records = np.exp(PRESSURE_BLUR * higher), batch.records
        records = records._replace(
            log_volume=records.log_volume + DENSITY_BLUR * denser,
            pressure=factor * records.pressure,
        )
        substeps = batch.substeps._replace(pressure=factor * batch.substeps.pressure)
        return batch._replace(records=records, substeps=substeps), labels

    def cell_of(weights: Weights, scales: Scales) -> Cell:
        return build_cell(parent.cell, scales, parent.width, weights)

    def scale_loss(fitted: Weights, tests: Any) -> Float[Array, ""]:
        cell = cell_of(parent.weights, _scales(first, fitted["logs"]))
        return _misfit(cell, *tests) + (FIRMNESS * fitted["logs"] ** 2).sum()

    total = SCALE_STEPS + steps
    start = {"logs": np.zeros(len(TYPICAL) + 1)}
    logs = minimise(
        scale_loss, start, tests_at, SCALE_STEPS, 0.03, lambda k, _, note: report(k, total, note)
    )
    scales = _scales(first, logs["logs"].tolist(), lambda x: float(np.exp(x)))
    equations = replace(scales.equations, core_radius=radius_for(scales.elastic_strain))
    scales = replace(scales, equations=equations)
    gradings = (scales.uniformity, scales.uniformity)
    similar = cell_of(parent.weights, scales)
    own_at = batches(
        rehearsal(similar, LONGEST_REHEARSAL * scales.elastic_strain, gradings, seed), 8, seed
    )

    loops_at = batches(loops(scales, seed), 16, seed)

    def loss(weights: Weights, batch: Any) -> Float[Array, ""]:
        cell, (tests, own, closed) = cell_of(weights, scales), batch
        drift = sum(((weights[name] - old) ** 2).sum() for name, old in parent.weights.items())
        forgetting = sum(loss_terms(cell, own).values())
        perpetual = jax.nn.relu(work_given_out(cell, closed) + WORK_MARGIN).mean()
        return (
            _misfit(cell, *tests)
            + WORK_WEIGHT * perpetual
            + REHEARSAL_WEIGHT * forgetting
            + ANCHOR * drift
        )

    weights = minimise(
        loss, parent.weights, lambda step: (tests_at(step), own_at(step), loops_at(step)),
        steps, LEARNING_RATE,
        lambda k, _, note: report(SCALE_STEPS + k, total, note),
    )  # fmt: skip
    measured = training_range(
        cell_of(weights, scales), paths_last(paths.cut(np.random.default_rng(0)))
    )
    inherited = replace(
        parent.range, pressure=measured.pressure, uniformity=gradings, looseness=(-1, 1)
    )
    covered = replace(widened(inherited, measured), measured=(measured.faces, measured.centres))
    parts = parent.cell, parent.width, scales, weights, covered
    return Model(*parts, fitted_core(*parts))


def hold_out(sequences: list[Sequence], every: int = 4) -> list[Sequence]:
    """Every so many tests of each kind, in order of density, and never its two extremes."""
    chosen = []
    for kind in sorted({s.about.get("control", "") for s in sequences}):
        alike = [s for s in sequences if s.about.get("control", "") == kind]
        inner = sorted(alike, key=lambda s: s.void_ratio[0])[1:-1]
        chosen += inner[min(every // 2, len(inner) // 2) :: every]
    packings = {s.packing for s in chosen}
    return [s for s in sequences if s.packing in packings]


def prepared(sequences: list[Sequence]) -> list[Sequence]:
    if len(sequences) > MAX_TESTS:
        raise InputError(f"{len(sequences)} tests are over the limit of {MAX_TESTS}.")
    if lacking := [s.name for s in sequences if not np.isfinite(s.void_ratio[0])]:
        raise InputError(
            f"Import these with a `void_ratio`, or leave them out: {', '.join(lacking)}."
        )
    if not any(np.isfinite(s.stress).all() for s in sequences):
        raise InputError("No test measures the lateral stress, so the strength cannot be fitted.")
    if len({s.uniformity for s in sequences} - {None}) > 1:
        raise InputError("The tests have several gradings. Calibrate one sand at a time.")
    return [replace(resampled(s), uniformity=None) for s in sequences]


def calibrate(
    parent: Model, sequences: list[Sequence], steps: int | None, seed: int, report: Report
) -> Model:
    """Fit all the tests. A second fit, beside it, leaves some out and is judged on those."""
    if parent.scales.strengthening is not None:
        raise InputError("Start from a model of spheres, and give all the tests at once.")
    tests, steps = prepared(sequences), steps or STEPS
    held = hold_out(tests)
    rest = [s for s in tests if not any(s is other for other in held)]
    with ThreadPoolExecutor(1) as pool:
        checking = (
            pool.submit(fit, parent, rest, steps, seed, lambda *_: None) if held and rest else None
        )
        model = fit(parent, tests, steps, seed, report)
        errors = errors_by_test(Surrogate(checking.result()), held) if checking else {}
    about = {
        "calibrated from": parent.fingerprint(),
        "recipe": {"steps": steps, "seed": seed},
        "data": [
            {"test": s.name, "sha256": hashlib.sha256(s.stress.tobytes()).hexdigest()}
            for s in sequences
        ],
        "dem": None,
        "errors": errors,
    }
    return replace(model, about=about)
