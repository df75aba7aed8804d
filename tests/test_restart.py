import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CLEAN_ENVIRONMENT,
    cli,
    cli_error,
    command,
    example,
    footing_on_spheres,
    read_columns,
    write_toml,
)

import umat_surrogate as us
from umat_surrogate.data.sequences import read_sequences

pytestmark = pytest.mark.xdist_group("restart")


def staged_case():
    """The cap is a single cell, so every rank but one has none of its material."""
    case = example("excavation") | {"output": {"checkpoint_seconds": 0}}
    case["solver"] = {"method": "newton"}  # which converges fully, so nothing lost could hide
    case["materials"]["sand"]["relative_density"] = 0.7
    case["regions"]["cap"] = {"x": [5, 5.4], "y": [-0.5, 0]}
    case["materials"]["cap"] = case["materials"]["concrete"] | {"unit_weight": 22}
    case["stages"][0]["place"]["cap"] = "cap"
    return case


def rows(folder):
    path = folder / "history.csv"
    return len(path.read_text().splitlines()) - 1 if path.exists() else 0


def start(path, folder, ranks, until_rows):
    line = command("solve", path, "--out", folder, "--ranks", ranks)
    job = subprocess.Popen(line, env=CLEAN_ENVIRONMENT, stderr=subprocess.PIPE, text=True)
    while rows(folder) < until_rows:
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.005)
    return job


def kill_every_process_of(folder):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"--out\0{folder}\0".encode() in (process / "cmdline").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    cli("solve", write_toml(folder / "case.toml", staged_case()), "--out", folder)
    return folder


def assert_same_results(folder, whole):
    found, wanted = (read_columns(f / "history.csv") for f in (folder, whole))
    assert set(wanted["method"][1:]) == {"newton"}
    for name in ("deflection", "settlement", "strut", "moment"):
        np.testing.assert_allclose(
            found[name], wanted[name], atol=1e-8 * abs(wanted[name]).max(), rtol=0
        )
    paths = [read_sequences(f / "paths.h5")[0] for f in (folder, whole)]
    np.testing.assert_allclose(paths[0].strain, paths[1].strain, atol=1e-10)
    assert not (folder / "checkpoint").exists()


def test_kills_at_random_moments_change_nothing_on_any_ranks(whole, tmp_path):
    rng = np.random.default_rng(0)
    for ranks, until_rows in ((2, 3), (3, 12), (1, 19)):
        job = start(whole / "case.toml", tmp_path, ranks, until_rows)
        time.sleep(rng.uniform(0, 0.1))
        kill_every_process_of(tmp_path)
        job.communicate()
        assert (tmp_path / "checkpoint" / "index.h5").exists()
    cli("solve", whole / "case.toml", "--out", tmp_path, "--ranks", 2)
    assert_same_results(tmp_path, whole)


def test_kills_past_the_peak_leave_the_same_curve_on_any_ranks(tmp_path):
    case = footing_on_spheres(0.56) | {"output": {"checkpoint_seconds": 0, "frames": 0}}
    case["mesh"]["refinement"] = 0.6
    case["stages"][0] |= {"steps": 30, "displace": {"footing": {"x": 0, "y": -0.06}}}
    path, rng = write_toml(tmp_path / "case.toml", case), np.random.default_rng(1)
    unbroken = us.solve(path).history["pressure"]
    assert unbroken.argmax() < 14
    for ranks, until_rows in ((1, 15), (2, 20)):
        job = start(path, tmp_path, ranks, until_rows)
        time.sleep(rng.uniform(0, 0.05))
        kill_every_process_of(tmp_path)
        job.communicate()
        assert (tmp_path / "checkpoint" / "index.h5").exists()
    resumed = us.solve(path, tmp_path).history
    assert resumed["unbalance"].max() <= 0.01
    np.testing.assert_allclose(resumed["pressure"], unbroken, rtol=0.02)


@pytest.mark.parametrize(("ranks", "kind"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_signal_saves_and_only_the_same_case_resumes(whole, tmp_path, ranks, kind):
    case = staged_case() | {"output": {}}
    job = start(write_toml(tmp_path / "case.toml", case), tmp_path, ranks, 5)
    job.send_signal(kind)
    assert "Run it again to resume" in job.communicate()[1] and job.returncode == 1
    if ranks == 1:
        case["materials"]["sand"]["law"], message = "sand-gru", "another model"
    else:
        case["mesh"]["x"][-1], message = [26, 3], "another mesh"
    assert message in cli_error("solve", write_toml(tmp_path / "b.toml", case), "--out", tmp_path)
    cli("solve", tmp_path / "case.toml", "--out", tmp_path)
    assert_same_results(tmp_path, whole)
