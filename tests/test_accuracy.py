"""Blind errors of the shipped DEM models, on packings that they were not trained on."""

from functools import cache

import numpy as np
import pytest
from helpers import ISOTROPIC, ROOT

from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.data.yade import DENSITIES, FOLDER, yade_triaxial
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.learning.scores import ensemble_scores, split_ensembles
from umat_surrogate.mechanics.programmes import Cyclic
from umat_surrogate.mechanics.tensors import pressure

# The errors that are over their limits, as docs/verification.md lists them, and may not grow.
MISSES = {
    "sand-gru": {
        "medium, oedometer, reloading modulus": 5.2,
        "medium, cyclic, stress": 4.5,
        "loose, undrained, stress": 6.9,
        "loose, oedometer, reloading modulus": 4.1,
        "loose, small-strain, stress": 4.7,
        "loose at 50 kPa, small-strain, stress": 7.2,
        "loose at 800 kPa, small-strain, stress": 4.9,
        "loose at 800 kPa, small-strain, G/G0": 4.5,
        "dense with Cu 2, cyclic, stress": 4.6,
        "medium with Cu 2, compression, stress": 4.9,
        "medium with Cu 2, undrained, stress": 18.5,
        "medium with Cu 2, oedometer, K0": 4.5,
        "loose with Cu 2, undrained, stress": 16.1,
        "loose with Cu 2, cyclic, stress": 6.5,
        "loose with Cu 2, small-strain, stress": 4.9,
        "YADE medium, compression, stress": 6.3,
    },
    "sand-lstm": {
        "medium, oedometer, reloading modulus": 4.2,
        "medium, cyclic, stress": 5.4,
        "loose, oedometer, stress": 4.2,
        "loose, oedometer, K0": 5.0,
        "loose at 50 kPa, small-strain, stress": 5.1,
        "loose at 50 kPa, small-strain, G/G0": 4.3,
        "dense with Cu 2, cyclic, stress": 4.2,
        "medium with Cu 2, compression, stress": 4.4,
        "medium with Cu 2, undrained, stress": 13.0,
        "medium with Cu 2, cyclic, stress": 4.7,
        "loose with Cu 2, cyclic, stress": 8.4,
        "YADE medium, compression, stress": 6.0,
    },
}


@cache
def stored_tests():
    files = sorted((FOLDER.parent / "test-data").glob("*.h5"))
    own = [sequence for path in files for sequence in read_sequences(path)]
    return own + [run for density in DENSITIES for run in yade_triaxial(density)]


def test_errors_are_within_the_scatter_of_the_dem(dem_sand):
    ensembles, others = split_ensembles(stored_tests())
    assert len(ensembles) == 51 and not others
    missed = {
        f"{ensemble.group}, {ensemble.test}, {quantity}": round(score.model, 1)
        for ensemble in ensembles
        for quantity, score in ensemble_scores(ensemble, ensemble.predict(dem_sand)).items()
        if not score.met
    }
    assert missed == pytest.approx(MISSES[dem_sand.name], abs=0.11)


def test_no_test_packing_and_no_test_grading_was_trained_on(dem_sand):
    files = [ROOT / "training" / "data" / entry["file"] for entry in dem_sand.model.about["data"]]
    training = [sequence for path in files for sequence in read_sequences(path)]
    assert not {s.packing for s in training} & {s.packing for s in stored_tests()}
    assert min(abs(s.uniformity - 2.0) for s in training) > 0.14


@pytest.mark.parametrize("amplitude", [3e-5, 1e-4, 3e-4])
@pytest.mark.parametrize("void_ratio", [0.6, 0.63, 0.66])
def test_undrained_cycles_do_not_raise_the_pressure(dem_sand, void_ratio, amplitude):
    legs = Cyclic(drained=False, amplitude=amplitude, cycles=10, records=1).legs(ISOTROPIC[0])
    history = PointDriver(dem_sand, dem_sand.initial_state(ISOTROPIC, void_ratio)).run(legs)
    assert np.isfinite(history.stress).all() and pressure(history.stress[-1]) < 101
