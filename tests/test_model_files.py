"""Model files of both versions. The version-1 files were written by release 0.1.0."""

import json
import shutil
from dataclasses import fields, replace

import h5py
import numpy as np
import pytest
from helpers import ISOTROPIC, ROOT

import umat_surrogate as us
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.learning.optimiser import Checkpoint
from umat_surrogate.learning.training import TrainingRecipe, train
from umat_surrogate.materials.model_file import SHIPPED, read_model, write_model
from umat_surrogate.mechanics.programmes import Triaxial
from umat_surrogate.mechanics.scales import Equations
from umat_surrogate.mechanics.tensors import IDENTITY

DATA = ROOT / "tests" / "data"


@pytest.fixture(scope="module")
def old():
    return us.load(DATA / "model-version-1.h5")


def test_a_version_1_model_gives_the_curve_that_it_gave(old):
    legs = Triaxial(axial_strain=0.15, records=150).legs(ISOTROPIC[0])
    history = PointDriver(old, old.initial_state(ISOTROPIC, 0.8)).run(legs)
    stress, strain = (x[[1, 5, 20, 60, 150]] for x in (history.stress, history.strain))
    q, volume = [53.99, 148.72, 253.9, 345.32, 316.39], [-0.073, -0.201, -0.091, 1.538, 5.322]
    np.testing.assert_allclose(stress[:, 0] - stress[:, 2], q, atol=0.005 * max(q))
    np.testing.assert_allclose(100 * strain @ IDENTITY, volume, atol=0.01)
    assert old.former_identity.startswith("109c61e662f21937382a0b0717433746")


def test_a_migrated_model_survives_its_new_file(old, tmp_path):
    write_model(tmp_path / "new.h5", old.model)
    again = read_model(tmp_path / "new.h5")
    assert again.fingerprint() == old.identity and again.about == old.model.about
    np.testing.assert_array_equal(again.core, read_model("karlsruhe-sand").core)


def test_a_model_without_limits_says_so(old):
    with pytest.raises(us.InputError, match="does not record its e_min and e_max"):
        old.initial_state(ISOTROPIC, relative_density=0.5)


def test_the_equations_come_from_the_file_and_never_from_a_default(sand, tmp_path):
    path = shutil.copy(SHIPPED / "sand-gru.h5", tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        law = json.loads(file.attrs["law"])
        assert set(law["scales"]["equations"]) == {entry.name for entry in fields(Equations)}
        del law["scales"]["equations"]["rate_range"]
        file.attrs["law"] = np.bytes_(json.dumps(law))
    with pytest.raises(us.InputError, match="rate_range"):
        read_model(path)

    equations = replace(sand.model.scales.equations, rate_range=10.0)
    write_model(path, replace(sand.model, scales=replace(sand.model.scales, equations=equations)))
    other, strain = us.load(path, backend="jax"), [[0, 0, 0, 5e-4, 0, 0]]
    shear = [m.update(m.initial_state(ISOTROPIC, 0.6), strain, False).stress for m in (sand, other)]
    assert other.identity != sand.identity and abs(shear[0][0, 3] / shear[1][0, 3] - 1) > 1e-3


def test_a_version_1_training_checkpoint_resumes(tmp_path, monkeypatch):
    shutil.copy(DATA / "training-checkpoint-version-1.h5", tmp_path / "a.checkpoint.h5")
    data, steps = [ROOT / "training" / "data" / "starts.h5"], []
    recipe = TrainingRecipe(
        output=tmp_path / "a.h5", data=data, held_out=0, width=4, batch=4, steps=100
    )

    def stop(checkpoint, fresh, restore=Checkpoint.restore):
        steps.append(restore(checkpoint, fresh)[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "restore", stop)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, lambda *_: None)
    assert steps == [50]
