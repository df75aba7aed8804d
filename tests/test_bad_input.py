"""Every command that reads a file or writes a folder, given what users bring by mistake."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import CLEAN_ENVIRONMENT, EXAMPLES, ROOT, command, example, write_toml
from typer.testing import CliRunner

from umat_surrogate.cli.main import app
from umat_surrogate.core.errors import InputError
from umat_surrogate.materials.model_file import SHIPPED
from umat_surrogate.native.compiler import find_compiler
from umat_surrogate.permeability import estimate
from umat_surrogate.permeability.files import read_sieve_curves
from umat_surrogate.studies.formula import read_formula

SEQUENCES, MODEL = ROOT / "training/data/development.h5", SHIPPED / "sand-gru.h5"
SPECIMEN = "--void-ratio 0.6 --fabric 0.04 --d50 0.4 --uniformity 4 --pressure 200"
TEST = b"eps1 (%),epsv (%),q (kPa),p' (kPa)\n0,0,0,100\n1,0.1,50,117\n2,0.1,80,127\n"
SIEVES = b"Size (mm),Passing (%)\n0.063,1\n0.125,10\n0.25,55\n0.5,92\n1,100\n"
FORMULA = (
    b'{"learner": "epr", "strategy": "total", "tests": [], "equations": [{"name": "q_new", '
    b'"terms": [[2.0, {"s3": 1}]]}, {"name": "e_new", "terms": [[1.0, {"e0": 1}]]}], '
    b'"valid": {"s3": [50, 400], "e0": [0.5, 0.9], "eps": [0, 0.2]}}'
)
READERS = [
    ("solve bad.toml", EXAMPLES / "strip_footing.toml"),
    ("element bad.toml", b'law = "sand-gru"\ntest = { kind = "triaxial" }'),
    ("element triaxial --model bad.h5", MODEL),
    ("train bad.toml", ROOT / "training/sand-gru.toml"),
    ("dem generate bad.toml", ROOT / "training/dem/starts.toml"),
    ("dem cylinders bad.toml", ROOT / "training/cylinders/tests.toml"),
    ("verify bad.h5", MODEL),
    ("verify sand-gru --data bad.h5", SEQUENCES),
    ("export bad.h5 --units kPa", MODEL),
    ("fit-mohr-coulomb bad.h5 --void-ratio 0.6", MODEL),
    ("calibrate bad.h5", SEQUENCES),
    ("import bad.csv", TEST),
    ("import bad.xlsx", b"PK\3\4" + bytes(500)),
    (f"forecast {SPECIMEN} --start bad.csv", TEST),
    ("formula fit bad.h5", SEQUENCES),
    ("formula predict bad.json --pressure 100 --void-ratio 0.6", FORMULA),
    ("permeability predict bad.csv", SIEVES),
    ("permeability predict bad.ags", b'"GROUP","GRAT"\n"HEADING","GRAT_SIZE","GRAT_PERP"\n'),
    ("permeability fit bad.csv --temperature 20", SIEVES),
    ("audit bad.results", b"not a folder"),
]
WRITERS = [
    "demo", "element triaxial", "verify sand-gru", "export sand-gru --units kPa",
    "solve case.toml", "reproduce permeability", f"forecast {SPECIMEN}", "formula fit a.h5",
    "formula predict a.json --pressure 1 --void-ratio 1",
]  # fmt: skip
FILE_WRITERS = ["import a.csv", "calibrate a.h5", "permeability fit a.csv --temperature 20"]


def refusal(line):
    error = CliRunner().invoke(app, line.split()).exception
    assert isinstance(error, InputError), repr(error)
    return str(error)


@pytest.mark.parametrize("fault", ["missing", "empty", "truncated", "oversized", "folder"])
@pytest.mark.parametrize(("line", "whole"), READERS, ids=[line for line, _ in READERS])
def test_a_bad_file_is_named_and_nothing_is_written(line, whole, fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(next(word for word in line.split() if word.startswith("bad.")))
    whole = whole if isinstance(whole, bytes) else whole.read_bytes()
    if fault == "folder":
        path.mkdir()
    elif fault != "missing":
        cut = len(whole) // 2 if path.suffix == ".h5" else 25
        path.write_bytes(whole[: cut * (fault == "truncated")])
    if fault == "oversized":
        os.truncate(path, 2**32)
    assert path.name in refusal(line)
    assert {entry.name for entry in tmp_path.iterdir()} <= {path.name}


@pytest.mark.parametrize("line", WRITERS + FILE_WRITERS)
def test_a_read_only_folder_is_refused_before_any_work(line):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        CliRunner().invoke(app, [*line.split(), "--out", os.devnull + "/x.h5"])  # loads its code
        user = os.geteuid()
        os.seteuid(user or 65534)  # root could write anywhere
        try:
            message = refusal(f"{line} --out {folder}/out" + ".h5" * (line in FILE_WRITERS))
        finally:
            os.seteuid(user)
    assert f"Cannot write to the folder {folder}" in message


def test_import_does_not_replace_a_model(tmp_path):
    (model := tmp_path / "my-sand.h5").write_bytes(MODEL.read_bytes())
    assert "not a umat-surrogate sequences file" in refusal(f"import a.csv --out {model}")
    assert model.read_bytes() == MODEL.read_bytes()


def started(*arguments, **environment):
    line, environment = command(*arguments), CLEAN_ENVIRONMENT | environment
    return subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, text=True)


def test_ctrl_c_during_a_compilation_leaves_a_cache_that_two_runs_can_share(tmp_path):
    cache = tmp_path / "cache"
    case = example("prandtl")
    case["mesh"]["refinement"], case["stages"][0]["steps"] = 0.2, 3
    path = write_toml(tmp_path / "case.toml", case)
    (material,) = case["materials"].values()
    test = write_toml(
        tmp_path / "test.toml", {"law": material["law"], "test": {"kind": "triaxial"}}
    )
    compiler, compiling = tmp_path / "slow-cc", tmp_path / "compiling"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-dM*) exec {find_compiler()[0]} "$@";; esac\n'
        f"cat >/dev/null; touch {compiling}; exec sleep 100\n"
    )
    compiler.chmod(0o755)
    # A background job ignores SIGINT, and would pass that on to its children.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    settings = {"UMAT_SURROGATE_CACHE": str(cache), "CC": str(compiler)}
    job = started("element", test, "--out", tmp_path / "no", **settings)
    signal.signal(signal.SIGINT, handler)
    while not compiling.exists():
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.01)
    job.send_signal(signal.SIGINT)
    assert job.communicate()[1].startswith("Stopped by Ctrl-C") and job.returncode == 130
    assert not (tmp_path / "no").exists()

    folders = [tmp_path / "first", tmp_path / "second"]
    jobs = [started("solve", path, "--out", f, UMAT_SURROGATE_CACHE=str(cache)) for f in folders]
    for job in jobs:
        errors = job.communicate()[1]
        assert job.returncode == 0, errors
    assert len({(folder / "history.csv").read_text() for folder in folders}) == 1


def estimates(path):
    for curve in read_sieve_curves(path).values():
        assert 0 < estimate(*curve).k < np.inf


@pytest.mark.parametrize(
    ("name", "whole", "read"), [("a.csv", SIEVES, estimates), ("a.json", FORMULA, read_formula)]
)
def test_fuzzed_files_are_read_or_refused(name, whole, read, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(rng.integers(1, 4)):
            place = rng.integers(len(data))
            data[place : place + rng.integers(3)] = bytes([rng.choice(list(b'0e-.,;"\n\0\xff '))])
        (tmp_path / name).write_bytes(data)
        try:
            read(tmp_path / name)
        except InputError:
            refused += 1
    assert 0 < refused < 300
