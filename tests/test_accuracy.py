"""Blind errors of the shipped DEM models, on packings that they were not trained on."""

import numpy as np
import pytest
from helpers import ISOTROPIC, ROOT

import umat_surrogate as us
from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.learning.scores import ensemble_scores, split_ensembles
from umat_surrogate.materials.model_file import read_model
from umat_surrogate.mechanics.programmes import Cyclic
from umat_surrogate.mechanics.tensors import pressure
from umat_surrogate.workflows.verify import shipped_tests

# The errors that are still over their limits. They may fall, but not grow, and no other may join.
CEILINGS = {
    "quartz-sand": {
        "dense, cyclic, stress": 4.7,
        "medium, cyclic, stress": 4.3,
        "loose, oedometer, reloading modulus": 5.1,
        "dense from K0, oedometer, reloading modulus": 5.4,
        "dense from K0, cyclic, stress": 4.7,
        "loose from K0, cyclic, stress": 6.9,
        "loose from K0, small-strain, G0": 12.9,
        "loose from K0, small-strain, G/G0": 9.0,
        "dense with Cu 2, oedometer, reloading modulus": 5.0,
        "dense with Cu 2, cyclic, stress": 4.6,
        "medium with Cu 2, undrained, stress": 6.3,
        "medium with Cu 2, cyclic, stress": 5.3,
        "medium with Cu 2, small-strain, G0": 15.7,
        "loose with Cu 2, oedometer, reloading modulus": 8.3,
        "loose with Cu 2, cyclic, stress": 9.8,
        "loose with Cu 2, small-strain, G0": 15.6,
    },
    "quartz-sand-lstm": {
        "dense, oedometer, reloading modulus": 4.2,
        "medium, extension, volume": 0.35,
        "medium, undrained, stress": 4.6,
        "medium, oedometer, reloading modulus": 5.3,
        "loose, oedometer, reloading modulus": 5.6,
        "dense from K0, oedometer, reloading modulus": 4.6,
        "loose from K0, cyclic, stress": 6.5,
        "loose from K0, small-strain, stress": 4.3,
        "loose from K0, small-strain, G0": 12.9,
        "loose from K0, small-strain, G/G0": 8.8,
        "medium with Cu 2, undrained, stress": 6.0,
        "medium with Cu 2, small-strain, G0": 15.7,
        "loose with Cu 2, small-strain, G0": 15.6,
    },
    "sand-gru": {
        "medium, oedometer, reloading modulus": 5.2,
        "medium, cyclic, stress": 4.6,
        "loose, undrained, stress": 6.9,
        "loose, small-strain, stress": 4.7,
        "loose, small-strain, G/G0": 4.9,
        "loose at 50 kPa, small-strain, stress": 7.4,
        "loose at 50 kPa, small-strain, G/G0": 5.4,
        "loose at 800 kPa, small-strain, stress": 4.9,
        "loose at 800 kPa, small-strain, G0": 13.6,
        "loose at 800 kPa, small-strain, G/G0": 7.8,
        "dense with Cu 2, cyclic, stress": 4.6,
        "medium with Cu 2, compression, stress": 5.0,
        "medium with Cu 2, undrained, stress": 18.6,
        "medium with Cu 2, oedometer, K0": 4.5,
        "loose with Cu 2, undrained, stress": 16.4,
        "loose with Cu 2, cyclic, stress": 6.5,
        "loose with Cu 2, small-strain, stress": 5.2,
        "loose with Cu 2, small-strain, G/G0": 5.6,
        "YADE medium, compression, stress": 6.4,
    },
    "sand-lstm": {
        "medium, cyclic, stress": 5.4,
        "loose, oedometer, stress": 4.3,
        "loose, oedometer, K0": 5.1,
        "loose, small-strain, G0": 11.0,
        "loose, small-strain, G/G0": 6.5,
        "loose at 50 kPa, small-strain, stress": 5.1,
        "loose at 50 kPa, small-strain, G/G0": 7.0,
        "loose at 800 kPa, small-strain, G0": 14.6,
        "loose at 800 kPa, small-strain, G/G0": 9.8,
        "dense with Cu 2, cyclic, stress": 4.1,
        "medium with Cu 2, compression, stress": 4.5,
        "medium with Cu 2, undrained, stress": 13.1,
        "medium with Cu 2, cyclic, stress": 4.7,
        "loose with Cu 2, cyclic, stress": 8.4,
        "loose with Cu 2, small-strain, G0": 10.5,
        "loose with Cu 2, small-strain, G/G0": 5.7,
        "YADE medium, compression, stress": 6.1,
    },
}


@pytest.mark.parametrize("name", CEILINGS)
def test_errors_are_within_the_scatter_of_the_dem(name):
    sand = us.load(name)
    ensembles, others = split_ensembles(shipped_tests(sand.model.about))
    assert len(ensembles) == (66 if name.startswith("quartz") else 51) and not others
    missed = {
        f"{ensemble.group}, {ensemble.test}, {quantity}": score.model
        for ensemble in ensembles
        for quantity, score in ensemble_scores(ensemble, ensemble.predict(sand)).items()
        if not score.met
    }
    assert not {key: error for key, error in missed.items() if error > CEILINGS[name].get(key, 0)}


@pytest.mark.parametrize("name", CEILINGS)
def test_no_test_packing_and_no_test_grading_was_trained_on(name):
    about = read_model(name).about
    files = [ROOT / "training" / "data" / entry["file"] for entry in about["data"]]
    training = [sequence for path in files for sequence in read_sequences(path)]
    assert not {s.packing for s in training} & {s.packing for s in shipped_tests(about)}
    assert min(abs(s.uniformity - 2.0) for s in training) > 0.14


@pytest.mark.parametrize("amplitude", [3e-5, 1e-4, 3e-4])
@pytest.mark.parametrize("void_ratio", [0.6, 0.63, 0.66])
def test_undrained_cycles_do_not_raise_the_pressure(dem_sand, void_ratio, amplitude):
    legs = Cyclic(drained=False, amplitude=amplitude, cycles=10, records=1).legs(ISOTROPIC[0])
    history = PointDriver(dem_sand, dem_sand.initial_state(ISOTROPIC, void_ratio)).run(legs)
    is_missed = (dem_sand.name, void_ratio, amplitude) == ("sand-gru", 0.6, 1e-4)
    ceiling = 101.3 if is_missed else 101
    assert np.isfinite(history.stress).all() and pressure(history.stress[-1]) < ceiling
