import re
import shutil

import numpy as np
import pytest
from helpers import ROOT, cli

import umat_surrogate as us
from umat_surrogate.core.settings import parse_settings
from umat_surrogate.data.sequences import read_sequences, write_sequences
from umat_surrogate.learning import optimiser
from umat_surrogate.learning.scores import replay_errors
from umat_surrogate.learning.training import TrainingRecipe, split_by_packing, train
from umat_surrogate.materials.model_file import SHIPPED, read_model

DATA = ROOT / "training" / "data"


def recipe(folder, **settings):
    if not (folder / "data.h5").exists():
        write_sequences(folder / "data.h5", read_sequences(DATA / "starts.h5")[:24])
    table = {"output": "model.h5", "data": ["data.h5"], "held_out": 0.3, "batch": 8} | settings
    return parse_settings(TrainingRecipe, table, "recipe", folder)


def test_an_interrupted_training_ends_in_the_same_weights(tmp_path, monkeypatch):
    def interrupt(step, *_):
        if step == 100:
            raise KeyboardInterrupt

    monkeypatch.setattr(optimiser, "SAVE_INTERVAL", 0)
    settings, losses, resumed_at = recipe(tmp_path, steps=200, width=8), [], []
    whole = train(settings, lambda step, _, note: losses.append(float(note.split()[1])))
    with pytest.raises(KeyboardInterrupt):
        train(settings, interrupt)
    resumed = train(settings, lambda step, *_: resumed_at.append(step))
    assert resumed_at[0] == 150 and losses[-1] < 0.7 * losses[0]
    assert resumed.fingerprint() == whole.fingerprint() == read_model(settings.output).fingerprint()
    assert whole.about["errors"]["held-out packings"]["sequences"] > 0
    assert len(whole.about["data"][0]["sha256"]) == 64


def test_fine_tuning_on_a_few_tests_keeps_what_the_model_knew(sand, tmp_path):
    tuned = train(recipe(tmp_path, start_from="sand-gru", steps=100), lambda *_: None)
    _, unseen = split_by_packing(read_sequences(DATA / "random-1.h5"), 0.05)
    before, after = (
        replay_errors(m, unseen[:6])["stress"] for m in (sand, us.load(tmp_path / "model.h5"))
    )
    assert tuned.fingerprint() != sand.identity and after < 1.15 * before
    assert tuned.about["dem"] == sand.model.about["dem"]
    assert tuned.range.pressure == sand.model.range.pressure


def test_the_split_is_by_packing_and_test_data_cannot_be_trained_on(tmp_path):
    training, held = split_by_packing(read_sequences(DATA / "starts.h5"), 0.3)
    assert held and not {s.packing for s in training} & {s.packing for s in held}
    with pytest.raises(us.InputError, match="in both data and test_data"):
        train(recipe(tmp_path, test_data=["data.h5"]), lambda *_: None)


def test_sequences_survive_their_file(tmp_path):
    first = read_sequences(DATA / "starts.h5")[:3]
    write_sequences(tmp_path / "a.h5", first)
    for a, b in zip(first, read_sequences(tmp_path / "a.h5"), strict=True):
        np.testing.assert_equal(vars(a), vars(b))
    with pytest.raises(us.InputError, match="not a umat-surrogate sequences file"):
        read_sequences(SHIPPED / "sand-gru.h5")


def test_verify_writes_one_page_in_which_names_stay_text(tmp_path):
    model = shutil.copy(SHIPPED / "sand-gru.h5", tmp_path / "<b>mine.h5")
    tests = read_sequences(DATA / "development.h5")[:24] + read_sequences(DATA / "random-1.h5")[:1]
    write_sequences(tmp_path / "a.h5", tests)
    assert "8 of 8 laws hold" in cli(
        "verify", model, "--data", tmp_path / "a.h5", "--out", tmp_path
    )
    page = (tmp_path / "verify-<b>mine.html").read_text("utf-8")
    assert "&lt;b&gt;mine" in page and "<b>mine" not in page and "reloading modulus" in page
    assert re.findall(r'src="(.{4})', page) == ["data"] * 3
