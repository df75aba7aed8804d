"""Fitting and running explicit formulas, and the paper's ranking of them."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.files import write_table, write_text
from umat_surrogate.core.measures import r_squared, rms
from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.studies import cam_clay
from umat_surrogate.studies.formula import Formula, Strategy
from umat_surrogate.studies.formula_fitting import (
    Curve,
    Learner,
    curve_of,
    fit_formula,
    formula_step,
    measured,
    run_tests,
    strain_steps,
)
from umat_surrogate.studies.formula_forms import as_latex, as_python, as_text, write_workbook

SEEDS = 3


def _draw(axes: Any, curves: list[Curve], predicted: np.ndarray, with_tests: bool = True) -> None:
    strain = 100 * np.array([curve.strain for curve in curves]).T
    for axis, model, tests, label in zip(
        axes, predicted, measured(curves), ("q (kPa)", "e"), strict=True
    ):
        if with_tests:
            axis.plot(strain, tests, color="grey", linewidth=0.8)
            axis.set_ylim(tests.min() - 0.2 * np.ptp(tests), tests.max() + 0.2 * np.ptp(tests))
        axis.plot(strain, model, linewidth=1.8)
        axis.set(xlabel="axial strain (%)", ylabel=label)


def _errors(formula: Formula, curves: list[Curve]) -> tuple[np.ndarray, str]:
    predicted, tests = run_tests(formula_step(formula), formula.strategy, curves), measured(curves)
    q = np.mean([rms(a - b) / b.max() for a, b in zip(predicted[0].T, tests[0].T, strict=True)])
    if not q < 10:
        return predicted, "unbounded, since the formula diverges"
    volume = np.mean(
        [rms(a - b) / (1 + b[0]) for a, b in zip(predicted[1].T, tests[1].T, strict=True)]
    )
    return (
        predicted,
        f"{100 * q:.1f} % of the peak q and {100 * volume:.2f} points of volumetric strain",
    )


def fit(
    data: list[Path],
    hold_out: list[str],
    learner: Learner,
    strategy: Strategy,
    seed: int,
    folder: Path,
) -> str:
    sequences = [s for path in data for s in read_sequences(path)]
    curves = [curve_of(s) for s in sequences if s.about.get("control") == "drained"]
    if unknown := set(hold_out) - {curve.name for curve in curves}:
        raise InputError(f"There is no drained test '{min(unknown)}' to hold out.")
    sets = {
        "fitted": [curve for curve in curves if curve.name not in hold_out],
        "held-out": [curve for curve in curves if curve.name in hold_out],
    }
    formula, _ = fit_formula(sets["fitted"], learner, strategy, seed)
    lines = [f"Used the {len(curves)} drained tests of {len(sequences)}."]
    figure, axes = panels(1 + bool(hold_out), 2, 5, 3.6)
    for (name, tests), pair in zip(sets.items(), axes, strict=False):
        predicted, errors = _errors(formula, tests)
        if name == "fitted" and "diverges" in errors:
            raise ConvergenceError("The formula diverges on its own tests. Try another --learner.")
        _draw(pair, tests, predicted)
        pair[0].set_title(f"{name} tests (thin) and the formula (bold)")
        lines.append(f"The mean RMS error on the {name} tests is {errors}.")
    forms = {
        "json": formula.model_dump_json(indent=1),
        "txt": as_text(formula),
        "tex": as_latex(formula),
        "py": as_python(formula),
    }
    for suffix, text in forms.items():
        write_text(folder / f"formula.{suffix}", text)
    write_workbook(formula, folder / "formula.xlsx")
    save(figure, folder / "formula.png")
    return "\n".join(
        [forms["txt"], *lines, f"Wrote formula.json, .txt, .tex, .py, .xlsx and .png in {folder}."]
    )


def predict(
    formula: Formula,
    cell: float,
    void_ratio: float,
    strain: float | None,
    extrapolate: bool,
    folder: Path,
) -> str:
    strain = formula.valid["eps"][1] if strain is None else strain
    for name, value in (("s3", cell), ("e0", void_ratio), ("eps", strain)):
        low, high = formula.valid[name]
        if not value > 0 or not (extrapolate or 0.98 * low <= value <= 1.02 * high):
            raise InputError(
                f"{name} = {value:g} is outside the tests, which span {low:.4g} to {high:.4g}. "
                "Add --extrapolate to go on."
            )
    steps = strain_steps(strain)
    curves = [Curve("prediction", cell, steps, 0 * steps, 0 * steps + void_ratio)]
    predicted = run_tests(formula_step(formula), formula.strategy, curves)
    q, e = predicted[..., 0]
    if not (np.isfinite(predicted).all() and (e > 0).all() and (q > -0.1 * cell).all()):
        raise ConvergenceError("The formula gives an impossible curve for this test.")
    write_table(
        folder / "prediction.csv",
        {"axial_strain": steps, "p": cell + q / 3, "q": q, "void_ratio": e},
    )
    figure, (axes,) = panels(1, 2)
    _draw(axes, curves, predicted, with_tests=False)
    save(figure, folder / "prediction.png")
    return f"Wrote {folder / 'prediction.csv'} and its plot. Compression is positive."


def reproduce(folder: Path, report: Callable[[int, int], None]) -> str:
    """The three learners under both strategies, on Modified Cam-Clay."""
    training, rows = cam_clay.database("training"), []
    tests = {part: cam_clay.database(part) for part in ("interpolation", "extrapolation")}
    models = list(product(get_args(Strategy), get_args(Learner)))
    figure, axes = panels(len(models), 4, 3.3, 2.3)
    for (strategy, learner), line in zip(models, axes, strict=True):
        for seed in range(SEEDS):
            _, step = fit_formula(training, learner, strategy, seed)
            rows.append({"strategy": strategy, "learner": learner, "seed": seed})
            for (part, curves), pair in zip(tests.items(), line.reshape(2, 2), strict=True):
                predicted = np.nan_to_num(run_tests(step, strategy, curves), nan=1e9).clip(
                    -1e9, 1e9
                )
                rows[-1] |= {
                    f"{part} R2 {k}": r_squared(a, b)
                    for k, a, b in zip("qe", predicted, measured(curves), strict=True)
                }
                if seed == 0:
                    _draw(pair, curves, predicted)
                    pair[0].set_title(f"{strategy} {learner.upper()}, {part}")
            report(len(rows), SEEDS * len(models))
    write_table(folder / "scores.csv", {key: [row[key] for row in rows] for key in rows[0]})
    save(figure, folder / "curves.png")

    scores = np.array([list(row.values())[3:] for row in rows], dtype=float).reshape(
        len(models), SEEDS, 4
    )
    medians = np.median(scores, axis=1)
    lines = [f"Recursive R² on Modified Cam-Clay: the median of {SEEDS} seeds, and the worst."]
    lines.append(
        f"{'':18}" + "".join(f"{key.replace(' R2', ','):>22}" for key in list(rows[0])[3:])
    )
    for k in np.argsort(-medians.sum(axis=1)):
        cells = (
            f"{middle:.4f} ({worst:.4g})"
            for middle, worst in zip(medians[k], scores[k].min(axis=0), strict=True)
        )
        lines.append(
            f"{models[k][0] + ' ' + models[k][1].upper():18}"
            + "".join(f"{cell:>22}" for cell in cells)
        )
    lines.append("The paper ranks incremental BPNN first, then ELM, then EPR.")
    write_text(folder / "ranking.txt", "\n".join(lines) + "\n")
    return "\n".join(lines)
