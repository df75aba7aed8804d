"""From a recipe and its sequences to a model file (docs/training.md)."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field, PositiveFloat

from umat_surrogate.cells.weights import build_cell, new_weights
from umat_surrogate.core.errors import InputError, SurrogateError
from umat_surrogate.core.settings import RelativePath, Settings
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.learning.coverage import fit_scales, training_range
from umat_surrogate.learning.loss import loss_terms
from umat_surrogate.learning.optimiser import Checkpoint, Weights, minimise
from umat_surrogate.learning.paths import Paths, PathSet
from umat_surrogate.learning.scores import Ensemble, ensemble_scores, replay_errors, split_ensembles
from umat_surrogate.materials.model_file import MAX_WIDTH, Model, write_model
from umat_surrogate.materials.surrogate import Surrogate

STEPS_PER_CUT = 400  # how often the paths are cut into new substeps


class TrainingRecipe(Settings):
    output: RelativePath
    data: list[RelativePath] = Field(min_length=1)
    test_data: list[RelativePath] = Field(default_factory=list)
    held_out: float = Field(0.1, ge=0, le=0.5)  # the share of the packings in `data`
    cell: Literal["gru", "lstm"] = "gru"
    width: int = Field(32, ge=4, le=MAX_WIDTH)
    seed: int = Field(0, ge=0)
    steps: int = Field(20_000, ge=1)
    batch: int = Field(32, ge=1, le=4096)
    learning_rate: PositiveFloat = 6e-3
    weight_decay: float = Field(0.05, ge=0)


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


def _batches(paths: PathSet, size: int, seed: int) -> Callable[[int], Paths]:
    @lru_cache(maxsize=1)
    def cut(number: int) -> Paths:
        return paths.cut(np.random.default_rng([seed, 0, number]))

    def batch_at(step: int) -> Paths:
        rng = np.random.default_rng([seed, 1, step])
        chosen = rng.choice(len(paths), min(size, len(paths)), replace=False)
        return jax.tree.map(
            lambda rows: np.moveaxis(rows[chosen], 0, -1), cut(step // STEPS_PER_CUT)
        )

    return batch_at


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
            errors[name] = _or_why_not(replay_errors, material, sequences)
    for ensemble in ensembles:
        errors[f"{ensemble.group}, {ensemble.test}"] = _or_why_not(_scored, material, ensemble)
    return errors


def _scored(material: Surrogate, ensemble: Ensemble) -> dict[str, Any]:
    scores = ensemble_scores(ensemble, ensemble.predict(material))
    return {quantity: asdict(score) for quantity, score in scores.items()}


def _or_why_not(score: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """A test that the model cannot run is a finding, and no reason to lose the model."""
    try:
        return score(*arguments)
    except SurrogateError as error:
        return {"failure": str(error)}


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
    about = {
        "recipe": recipe.model_dump(exclude={"output", "data", "test_data"}),
        "data": [
            {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            for path in recipe.data
        ],
        "sequences": len(training),
        "dem": _dem_settings(training),
    }
    scales = fit_scales(training)
    paths = PathSet(training, scales)

    def loss(weights: Weights, batch: Paths) -> Float[Array, ""]:
        terms = loss_terms(build_cell(recipe.cell, scales, recipe.width, weights), batch)
        return jax.numpy.stack(list(terms.values())).sum()

    checkpoint = Checkpoint(recipe.output.with_suffix(".checkpoint.h5"), repr(about))
    weights = minimise(
        loss,
        new_weights(recipe.cell, scales, recipe.width, recipe.seed),
        _batches(paths, recipe.batch, recipe.seed),
        recipe.steps,
        recipe.learning_rate,
        recipe.weight_decay,
        checkpoint,
        report,
    )
    cell = build_cell(recipe.cell, scales, recipe.width, weights)
    every_path = jax.tree.map(lambda x: np.moveaxis(x, 0, -1), paths.cut(np.random.default_rng(0)))
    model = Model(
        recipe.cell, recipe.width, scales, weights, training_range(cell, every_path), about
    )
    model = replace(model, about=about | {"errors": _test_errors(model, held_out, tests)})
    write_model(recipe.output, model)
    checkpoint.path.unlink()
    return model
