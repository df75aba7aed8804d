"""From a recipe and its sequences to a model file (docs/training.md)."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field, PositiveFloat, PositiveInt

from umat_surrogate.cells.weights import build_cell, new_weights
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import RelativePath, Settings
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.dem.contact import known_limits
from umat_surrogate.learning.coverage import fit_scales, training_range, widened
from umat_surrogate.learning.loss import loss_terms
from umat_surrogate.learning.optimiser import Checkpoint, Weights, minimise
from umat_surrogate.learning.paths import Paths, PathSet, batches, paths_last
from umat_surrogate.learning.rehearsal import rehearsal
from umat_surrogate.learning.scores import (
    Ensemble,
    ensemble_scores,
    or_why_not,
    replay_errors,
    split_ensembles,
)
from umat_surrogate.learning.small_strain import finished_core, measured_core
from umat_surrogate.materials.choice import ModelSource
from umat_surrogate.materials.migration import FORMER_FINGERPRINT
from umat_surrogate.materials.model_file import (
    FORMAT,
    MAX_WIDTH,
    Model,
    fitted_core,
    read_model,
    write_model,
)
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.density import VoidRatioLimits, density_limits

LONGEST_REHEARSAL = 0.1


class TrainingRecipe(Settings):
    output: RelativePath
    data: list[RelativePath] = Field(min_length=1)
    test_data: list[RelativePath] = Field(default_factory=list)
    held_out: float = Field(0.1, ge=0, le=0.5)  # the share of the packings in `data`
    start_from: ModelSource | None = None  # to fine-tune it; its cell and width are kept
    cell: Literal["gru", "lstm"] = "gru"
    width: int = Field(32, ge=4, le=MAX_WIDTH)
    seed: int = Field(0, ge=0)
    steps: PositiveInt | None = None  # 20,000, or 1,000 to fine-tune
    batch: int = Field(32, ge=1, le=4096)
    learning_rate: PositiveFloat | None = None  # 6e-3, or 2e-4 to fine-tune
    weight_decay: float = Field(0.05, ge=0)
    void_ratio_limits: list[VoidRatioLimits] = Field(default_factory=list)  # a row to a grading


def split_by_packing(
    sequences: list[Sequence], share: float
) -> tuple[list[Sequence], list[Sequence]]:
    """Training and held-out sequences. A packing's side depends on its name alone, so a model
    that is fine-tuned or retrained on more data never trains on what was held out before."""

    def is_held_out(sequence: Sequence) -> bool:
        return (
            int.from_bytes(hashlib.sha256(sequence.packing.encode()).digest()[:4]) < share * 2**32
        )

    return [s for s in sequences if not is_held_out(s)], [s for s in sequences if is_held_out(s)]


def _read_all(paths: list[Path]) -> list[Sequence]:
    return [sequence for path in paths for sequence in read_sequences(path)]


def _dem_settings(sequences: list[Sequence]) -> dict[str, Any] | None:
    """The DEM that is this model's truth, if all its data came from one."""
    contacts = [sequence.about.get("contact") for sequence in sequences]
    if contacts[0] is None or any(contact != contacts[0] for contact in contacts):
        return None
    return {"contact": contacts[0], "grains": min(s.about["grains"] for s in sequences)}


def _test_errors(model: Model, held_out: list[Sequence], tests: list[Sequence]) -> dict[str, Any]:
    material = Surrogate(model)
    ensembles, others = split_ensembles(tests)
    errors: dict[str, Any] = {}
    for name, sequences in (("held-out packings", held_out), ("other tests", others)):
        if sequences:
            errors[name] = or_why_not(replay_errors, material, sequences)
    for ensemble in ensembles:
        errors[f"{ensemble.group}, {ensemble.test}"] = or_why_not(_scored, material, ensemble)
    return errors


def _scored(material: Surrogate, ensemble: Ensemble) -> dict[str, Any]:
    scores = ensemble_scores(ensemble, ensemble.predict(material))
    return {quantity: asdict(score) for quantity, score in scores.items()}


def _by_length(sequences: list[Sequence]) -> list[list[Sequence]]:
    """A batch is padded to its longest path, so many short ones get a batch of their own."""
    longest = max(map(len, sequences))
    short = [s for s in sequences if len(s) < longest / 3]
    if len(short) < len(sequences) / 3:
        return [sequences]
    return [[s for s in sequences if len(s) >= longest / 3], short]


def _fit(
    recipe: TrainingRecipe,
    parent: Model | None,
    sequences: list[Sequence],
    checkpoint: Checkpoint,
    report: Callable[[int, int, str], None],
) -> Model:
    kind, width = (parent.cell, parent.width) if parent else (recipe.cell, recipe.width)
    rows = recipe.void_ratio_limits or ([] if parent else known_limits(_dem_settings(sequences)))
    scales = parent.scales if parent else fit_scales(sequences, rows)
    limits = parent.density_limits if parent else None
    limits = density_limits(rows, scales.uniformity) if rows else limits
    first = parent.weights if parent else new_weights(kind, scales, width, recipe.seed)
    own = [PathSet(alike, scales) for alike in _by_length(sequences)]
    sets = list(own)
    # Where the data does not measure the core, it is fitted to the cell afterwards.
    core = parent.core if parent else measured_core(own, scales)
    if parent:
        cell, gradings = build_cell(kind, scales, width, first), parent.range.uniformity
        sets.append(rehearsal(cell, LONGEST_REHEARSAL, gradings, recipe.seed, core))
    sources = [
        batches(paths, -(-recipe.batch // (2 if parent else 1)), recipe.seed) for paths in sets
    ]
    shares = [len(paths) ** 0.5 / sum(len(other) ** 0.5 for other in own) for paths in own] + [1]

    def loss(weights: Weights, batch: list[Paths]) -> Float[Array, ""]:
        cell = build_cell(kind, scales, width, weights)
        terms = [
            sum(loss_terms(cell, paths, k < len(own), core).values())
            for k, paths in enumerate(batch)
        ]
        return jax.numpy.stack([x * share for x, share in zip(terms, shares, strict=False)]).sum()

    weights = minimise(
        loss,
        first,
        lambda step: [batch_at(step) for batch_at in sources],
        recipe.steps or (1000 if parent else 20_000),
        recipe.learning_rate or (2e-4 if parent else 6e-3),
        report,
        0.0 if parent else recipe.weight_decay,
        checkpoint,
    )
    every_path = [paths_last(paths.cut(np.random.default_rng(0))) for paths in own]
    covered = training_range(build_cell(kind, scales, width, weights), *every_path)
    parts = kind, width, scales, weights, widened(parent.range, covered) if parent else covered
    if not parent:
        fitted = fitted_core(*parts)
        core = fitted if core is None else finished_core(core, fitted)
    return Model(*parts, core, limits)  # type: ignore[arg-type]


def train(recipe: TrainingRecipe, report: Callable[[int, int, str], None]) -> Model:
    """Train, score and write the model. An interrupted run resumes from its checkpoint."""
    training, held_out = split_by_packing(_read_all(recipe.data), recipe.held_out)
    tests = _read_all(recipe.test_data)
    if not training:
        raise InputError("Every packing was held out. Add data, or lower held_out.")
    if shared := {s.packing for s in training} & {s.packing for s in tests}:
        raise InputError(f"The packing {min(shared)} is in both data and test_data.")
    if recipe.output.resolve() in [path.resolve() for path in recipe.data + recipe.test_data]:
        raise InputError(f"The output {recipe.output} would overwrite the data.")
    FORMAT.check_writable(recipe.output)
    parent = read_model(recipe.start_from) if recipe.start_from else None
    dem = _dem_settings(training)
    if parent and dem:  # it stays the DEM's model only if both came from the same grains
        inherited = parent.about.get("dem")
        dem = inherited if inherited and inherited["contact"] == dem["contact"] else None
    about = {
        "recipe": recipe.model_dump(
            exclude={"output", "data", "test_data", "start_from", "void_ratio_limits"}
        ),
        "started from": parent and parent.about.get(FORMER_FINGERPRINT, parent.fingerprint()),
        "data": [
            {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            for path in recipe.data
        ],
        "sequences": len(training),
        "dem": dem,
    }
    if recipe.void_ratio_limits:
        about["void ratio limits"] = [row.model_dump() for row in recipe.void_ratio_limits]
    checkpoint = Checkpoint(recipe.output.with_suffix(".checkpoint.h5"), repr(about))
    model = _fit(recipe, parent, training, checkpoint, report)
    model = replace(model, about=about | {"errors": _test_errors(model, held_out, tests)})
    write_model(recipe.output, model)
    checkpoint.path.unlink()
    return model
