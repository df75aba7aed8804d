"""The results folder, and the Python calls that return tables."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, as_case, cli, command, example, read_columns, run, write_toml
from mpi4py import MPI
from test_classical_answers import OEDOMETRIC, column

import umat_surrogate as us
from umat_surrogate.cases.run import Run
from umat_surrogate.core.errors import Interrupted
from umat_surrogate.solvers.stepping import Stepper


def loaded(pressure, steps=2):
    return column(stages=[{"name": "load", "steps": steps, "pressures": {"top": pressure}}])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("ranks", [1, 2])
def test_solve_returns_the_history_of_a_file_or_a_dict(tmp_path, ranks):
    case = (
        loaded(np.float64(60), np.int64(2))
        if ranks == 2
        else write_toml(tmp_path / "a.toml", loaded(60))
    )
    history = us.solve(case, out=str(tmp_path / "out"), ranks=ranks).history
    pd.testing.assert_frame_equal(history, pd.read_csv(tmp_path / "out" / "history.csv"))
    np.testing.assert_allclose(history["top"], np.array([0, 30, 60]) * 4 / OEDOMETRIC)


def test_a_collapse_comes_back_from_other_ranks():
    case = example("vertical_cut")
    case["mesh"]["refinement"], case["stages"][0]["steps"] = 0.3, 4
    result = us.solve(case | {"output": {"checkpoint_seconds": 0}}, ranks=2)
    assert result.collapsed is True
    assert 0.1 + 9.9 * result.history["progress"].iloc[-1] == pytest.approx(6.69, rel=0.05)


def test_an_error_on_other_ranks_keeps_its_kind():
    with pytest.raises(us.InputError, match="free to move"):
        us.solve(loaded(60) | {"supports": {"bottom": ["y"]}}, ranks=2)


def test_solve_needs_no_folder_and_no_main_thread(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        assert len(pool.submit(us.solve, loaded(60)).result().history) == 3
    assert not list(tmp_path.iterdir())


def test_an_element_test_returns_the_commands_table(tmp_path):
    test = {"law": "sand-gru", "void_ratio": 0.58, "test": {"kind": "triaxial", "records": 20}}
    cli("element", write_toml(tmp_path / "a.toml", test), "--out", tmp_path)
    pd.testing.assert_frame_equal(us.element_test(test), pd.read_csv(tmp_path / "a.csv"))
    too_much = {"kind": "path", "segments": [{"stress": {"11": 0, "22": 0, "33": 900}}]}
    with pytest.raises(us.ConvergenceError, match="stopped after record") as error:
        us.element_test(test | {"test": too_much})
    assert 50 < error.value.table["q"].max() < 900


def test_only_its_own_files_are_deleted(tmp_path):
    us.solve(loaded(60, steps=4), tmp_path)
    theirs = ["fields/2024-06-survey.csv", "fields/0007.csv", "checkpoint/20240601-1a.h5", "a.txt"]
    (tmp_path / "checkpoint").mkdir()
    for name in theirs:
        (tmp_path / name).write_text("mine")
    with (tmp_path / ".solve-files").open("a") as listed:
        listed.write("fields/../a.txt\n")
    us.solve(loaded(30), tmp_path, fresh=True)
    assert all((tmp_path / name).read_text() == "mine" for name in theirs)
    assert len(list(tmp_path.glob("fields/*.pvtu"))) == 3


def test_only_the_same_case_replaces_finished_results(tmp_path):
    us.solve(loaded(60), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(us.InputError, match="--fresh"):
        us.solve(loaded(30), tmp_path)
    assert contents(tmp_path) == before
    again = us.solve(loaded(60) | {"solver": {"method": "newton"}}, tmp_path)
    assert again.history["method"].iloc[-1] == "newton"


def test_a_history_from_elsewhere_is_not_replaced(tmp_path):
    (tmp_path / "history.csv").write_text("mine")
    with pytest.raises(us.InputError, match=r"history\.csv"):
        us.solve(loaded(60), tmp_path)
    assert (tmp_path / "history.csv").read_text() == "mine"


def test_one_run_holds_a_folder_at_a_time(tmp_path):
    def second_run(*_):
        before = contents(tmp_path)
        with pytest.raises(us.InputError, match="Another run"):
            us.solve(loaded(30), tmp_path, fresh=True)
        assert contents(tmp_path) == before

    Run(as_case(loaded(60)), tmp_path, MPI.COMM_SELF, second_run).solve(False, is_kept=False)
    assert read_columns(tmp_path / "history.csv")["base"][-1] == pytest.approx(72 + 60)


def limited(kind, limit, *arguments):
    result = run(command(*arguments), preexec_fn=lambda: resource.setrlimit(kind, (limit, limit)))
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path):
    def stop(done, *_):
        if done == 3:
            raise Interrupted

    case = loaded(60, steps=6) | {"output": {"checkpoint_seconds": 0}}
    with pytest.raises(Interrupted):
        Run(as_case(case), tmp_path, MPI.COMM_SELF, stop).solve(False)
    saved, path = contents(tmp_path / "checkpoint"), write_toml(tmp_path / "a.toml", case)
    assert "Cannot write" in limited(resource.RLIMIT_FSIZE, 8192, "solve", path, "--out", tmp_path)
    assert contents(tmp_path / "checkpoint") == saved
    assert us.solve(path, tmp_path).history["top"].iloc[-1] == pytest.approx(60 * 4 / OEDOMETRIC)


def test_a_mesh_that_cannot_fit_in_memory_is_refused(tmp_path):
    case = example("strip_footing")
    case["mesh"]["refinement"] = 100
    path = write_toml(tmp_path / "a.toml", case)
    message = limited(resource.RLIMIT_AS, 4 * 10**9, "solve", path, "--out", tmp_path / "out")
    assert "GB of memory, and this job has 4.0 GB" in message and not (tmp_path / "out").exists()


def test_a_run_that_is_stopped_while_it_settles_records_only_equilibria(tmp_path, monkeypatch):
    """Saved at its goal but out of balance, it must settle before it records that step."""
    case = example("strip_footing") | {"output": {"checkpoint_seconds": 1e9}}
    case["mesh"]["refinement"] = 0.4
    case["stages"][0] |= {"steps": 1, "displace": {"footing": {"x": 0, "y": -0.001}}}
    stopped = Run(as_case(case), tmp_path, MPI.COMM_SELF, lambda *_: None)

    def jump(self, goal, pause):
        self.problem.begin_step(goal)
        self.problem.commit(self.problem.trial(self.problem.predicted(None)))
        stopped._signals.append("stop")
        pause()

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Stepper, "advance", jump)
        stopped.solve(False)
    assert stopped.system.now.unbalance > 0.05
    last = us.solve(case, tmp_path).history.iloc[-1]
    assert last["progress"] == 1 and last["unbalance"] <= 0.01 and last["iterations"] > 1


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_checkpoint_of_version_1_resumes(tmp_path, ranks):
    shutil.copytree(ROOT / "tests" / "data" / "checkpoint-1", tmp_path, dirs_exist_ok=True)
    resumed = us.solve(tmp_path / "case.toml", tmp_path, ranks).history
    unbroken = us.solve(tmp_path / "case.toml").history
    assert list(resumed["method"][1:]) == 3 * ["newton"] + 3 * ["anderson"]
    for name in ("settlement", "water", "jack"):
        np.testing.assert_allclose(resumed[name][4:], unbroken[name][4:], rtol=0.02)


def test_names_are_ordinary_text(tmp_path):
    stage, monitor = "Dig to -4 m (north), $5 or $6_\\", "=M/kNm [wall] $a_$"
    case = column(stages=[{"name": stage, "steps": 1, "pressures": {"top": 60}}])
    case["monitors"] = {monitor: {"kind": "bending-moment", "region": "all"}}
    history = us.solve(case, tmp_path).history
    assert history["stage"].iloc[-1] == stage and monitor in history
    saved = pd.read_csv(tmp_path / "history.csv")
    assert saved["stage"].iloc[-1] == stage and f"'{monitor}" in saved
    assert len(list(tmp_path.glob("fields/*.csv"))) == 2 and (tmp_path / "history.png").exists()
