import math
import re
import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import cli, cli_error, read_columns, run

from umat_surrogate.core.measures import r_squared
from umat_surrogate.data.sequences import Sequence, write_sequences
from umat_surrogate.mechanics.tensors import axisymmetric
from umat_surrogate.studies import cam_clay, formula_forms
from umat_surrogate.studies.cam_clay import KAPPA, LAMBDA, M, N
from umat_surrogate.studies.formula import INPUTS
from umat_surrogate.studies.formula_fitting import (
    Curve,
    fit_formula,
    formula_step,
    measured,
    run_tests,
)
from umat_surrogate.studies.kaolinite import kaolinite

pytestmark = pytest.mark.xdist_group("formulas")


@pytest.fixture(
    scope="module",
    params=[("bpnn", "incremental"), ("elm", "total"), ("epr", "incremental"), ("epr", "total")],
    ids="-".join,
)
def fitted(request):
    curves = cam_clay.database("training")
    curves[0] = replace(curves[0], name='=HYPERLINK("x")\n')
    return fit_formula(curves, *request.param, seed=0)


@pytest.mark.parametrize("overconsolidation", [1, 1.5])
def test_cam_clay_keeps_to_its_closed_forms(overconsolidation):
    test = cam_clay.drained_test(200, overconsolidation, strain=1.5)
    p = 200 + test.q / 3
    highest = np.maximum(p + test.q**2 / (M**2 * p), 200 * overconsolidation)
    np.testing.assert_allclose(
        test.e, N - LAMBDA * np.log(highest) + KAPPA * np.log(highest / p), atol=1e-6
    )
    assert test.q[-1] == pytest.approx(3 * M * 200 / (3 - M), rel=1e-4)


def test_formulas_interpolate(fitted):
    formula, step = fitted
    curves = cam_clay.database("interpolation")
    scores = list(map(r_squared, run_tests(step, formula.strategy, curves), measured(curves)))
    assert min(scores) > (0.99 if formula.learner == "bpnn" else 0.9)


def test_every_written_form_gives_the_models_numbers(fitted):
    formula, step = fitted
    names, python = INPUTS[formula.strategy], {}
    x = np.array([np.dot(formula.valid[name], [0.6, 0.4]) for name in names])
    wanted = step(x[None])[0]
    np.testing.assert_allclose(formula_step(formula)(x[None])[0], wanted, rtol=1e-9)
    exec(formula_forms.as_python(formula), python)
    np.testing.assert_allclose(python["soil"](*x), wanted, rtol=1e-9)

    text = formula_forms.as_text(formula).split("\n\n")[1].replace("^", "**")
    latex = formula_forms.as_latex(formula).split("{align*}\n")[1].removesuffix("\\end")
    for pattern, plain in [
        (r" \\\\\n  &\\quad", ""), (r" \\\\|&", ""), (r" \\times 10\^\{(.*?)\}", r"e\1"),
        (r"\\Delta\\varepsilon_1", "deps"), (r"\\varepsilon_1", "eps"), (r"\\sigma_3", "s3"),
        (r"_\{\\mathrm\{(\d+)\}\}", r"\1"), (r"\{\\mathrm\{new\}\}", "new"), (r"\\,", "*"),
        (r"\^\{(.*?)\}", r"**(\1)"), (r"\\tanh", "tanh"),
    ]:  # fmt: skip
        latex = re.sub(pattern, plain, latex)
    for source in (text, latex):
        values = dict(zip(names, x, strict=True), tanh=math.tanh)
        exec(source, values)
        np.testing.assert_allclose([values["q_new"], values["e_new"]], wanted, rtol=1e-9)


def test_names_stay_text_in_the_workbook(fitted, tmp_path):
    formula_forms.write_workbook(fitted[0], tmp_path / "a.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "a.xlsx")["about"].rows]
    assert {cell.data_type for cell in cells} == {"s"} and any(
        "HYPERLINK" in c.value for c in cells
    )


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs Gnumeric")
def test_a_spreadsheet_program_recalculates_the_workbook(fitted, tmp_path):
    formula, step = fitted
    formula_forms.write_workbook(formula, tmp_path / "a.xlsx")
    assert run(["ssconvert", "--recalc", "a.xlsx", "b.xlsx"], cwd=tmp_path).returncode == 0
    sheet = pd.read_excel(tmp_path / "b.xlsx", header=3, engine="calamine")
    cell, e = (np.mean(formula.valid[name]) for name in ("s3", "e0"))
    strain = cam_clay.drained_test(100, 1).strain
    wanted = run_tests(
        step, formula.strategy, [Curve("", cell, strain, 0 * strain, 0 * strain + e)]
    )
    np.testing.assert_allclose(sheet[["q_new", "e_new"]].T, wanted[:, 1:, 0], rtol=1e-9)


def test_fit_then_predict_from_the_command_line(tmp_path):
    sequences = []
    for c in cam_clay.database("training")[::2]:
        volume, blank = np.log((1 + c.e[0]) / (1 + c.e)), np.full((len(c.q), 6), np.nan)
        strain, stress = (
            axisymmetric(c.strain, (volume - c.strain) / 2),
            axisymmetric(c.cell + c.q, c.cell + 0 * c.q),
        )
        sequences.append(
            Sequence(
                c.name,
                c.name,
                -strain,
                -stress,
                c.e,
                blank,
                blank[:, 0],
                about={"control": "drained"},
            )
        )
    write_sequences(tmp_path / "a.h5", sequences)
    options = [
        "--learner",
        "elm",
        "--strategy",
        "incremental",
        "--hold-out",
        "300 kPa, OCR 1",
        "--out",
        tmp_path,
    ]
    assert "held-out tests" in cli("formula", "fit", tmp_path / "a.h5", *options)
    wanted = cam_clay.drained_test(300, 1)
    predict = ["formula", "predict", tmp_path / "formula.json", "--void-ratio", wanted.e[0]]
    cli(*predict, "--pressure", 300, "--out", tmp_path)
    assert read_columns(tmp_path / "prediction.csv")["q"][-1] == pytest.approx(
        wanted.q[-1], rel=0.02
    )
    assert "outside the tests" in cli_error(*predict, "--pressure", 3000, "--out", tmp_path)


def test_appendix_a_against_its_equations_as_printed():
    w = """
    -1.35315 1.907756 0.915302 -2.02378 -2.16087; 2.595596 -0.32869 -2.48042 2.352501 -2.32131;
    -1.36652 0.169634 3.622397 -2.44086 -3.21463; -0.72626 -0.01880 -0.22374 0.908566 1.41438;
    -0.02852 0.013743 0.634650 -0.57525 -0.11921; -0.13418 0.036866 0.933846 -1.36281 -1.07577;
    -0.19825 -0.51040 -6.04189 -2.26296 -1.74243; -0.19073 0.055012 1.177738 -0.69086 -2.03872"""
    theta = [2.077058, 0.827601, 0.480095, -0.95727, -0.88088, -1.21919, 0.862033, -2.24696]
    v = [
        [-0.1350, -0.04501, -2.23939, -1.11558, 1.894278, -1.86286, -2.12292, 1.08516],
        [0.065208, -0.02499, -0.12495, 0.603675, 0.853076, -0.0923, -0.06472, -0.63716],
    ]
    x = np.random.default_rng(0).uniform(-1, 1, (20, 5))
    n = x @ np.array([row.split() for row in w.split(";")], float).T + theta
    wanted = (2 / (1 + np.exp(-2 * n)) - 1) @ np.transpose(v) + [0.31, 0.113215]  # tansig
    np.testing.assert_allclose(kaolinite(x), wanted, atol=1e-12)
    np.testing.assert_allclose(kaolinite(5 + 2 * x, np.array([[3.0] * 5, [7] * 5])), 5 + 2 * wanted)
