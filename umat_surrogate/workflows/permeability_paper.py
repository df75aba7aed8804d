"""The permeability paper's tables and figures, on our own simulated specimens."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import stats

from umat_surrogate import permeability
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.files import write_table, write_text
from umat_surrogate.core.measures import regression_scores
from umat_surrogate.learning.search import folds
from umat_surrogate.permeability.formulas import hazen, kozeny_carman
from umat_surrogate.studies import permeability_learners as learners

TABLE = Path(__file__).parents[1] / "assets" / "permeameter.csv"
INPUTS = ("alpha", "beta", "dmax", "porosity")
PAPER_GRADES = (0.602, 0.693, 0.745, 0.842)
PAPER_SCORES = {
    "BPNN": "0.99, 1.5, 2.9, 0.4",
    "GPR": "0.92, 3.4, 4.5, 1.2",
    "RF": "0.97, 2.1, 3.7, 0.9",
}
# Its Tables 4 to 6: the inputs, and the measured k in m/s where it gives one.
REAL_SOILS = {
    "DJ-1": (36.2, 0.007, 15.0, 0.22, 12.3237e-5), "DJ-2": (6.93, 0.071, 13.7, 0.17, 11.4610e-5),
    "DJ-3": (2.51, 0.158, 12.4, 0.16, 10.6601e-5), "DJ-4": (1.77, 0.199, 11.3, 0.15, 10.1054e-5),
    "DJ-5": (1.51, 0.217, 11.0, 0.14, 9.11984e-5),
    "JP-1": (0.51592, 0.33487, 45, 0.154, np.nan), "JP-2": (0.74735, 0.25519, 45, 0.154, np.nan),
    "JP-3": (0.88186, 0.22519, 45, 0.154, np.nan), "JP-4": (0.93975, 0.26377, 45, 0.180, np.nan),
    "JP-5": (1.47297, 0.18312, 45, 0.180, np.nan), "JP-6": (2.11912, 0.13452, 45, 0.180, np.nan),
    "JP-7": (1.95894, 0.18182, 45, 0.201, np.nan), "JP-8": (2.76691, 0.13193, 45, 0.201, np.nan),
    "JP-9": (4.99095, 0.07468, 45, 0.201, np.nan),
}  # fmt: skip


def _classical(x: np.ndarray) -> dict[str, np.ndarray]:
    d10 = np.array([permeability.NegativeExponential(*row[:3]).d(10) for row in x])
    return {"Kozeny–Carman on d10": kozeny_carman(d10, x[:, 3]), "Hazen": hazen(d10)}


def _shipped(row: np.ndarray) -> float:
    curve = permeability.NegativeExponential(*row[:3]).curve()
    try:
        return permeability.predict(curve.sizes, curve.passing, row[3], temperature_c=10)
    except InputError:
        return np.nan


def _screen(table: np.ndarray, x: np.ndarray, folder: Path) -> list[str]:
    figure, (axes,) = panels(1, 5, 2.9, 2.9)
    for axis, name in zip(axes, (*INPUTS, "k"), strict=True):
        stats.probplot(table[name], plot=axis)
        axis.set(title=name, xlabel="normal quantile", ylabel="")
    save(figure, folder / "quantiles.png")
    grades = learners.grey_relational_grades(x, table["k"])
    return [
        "Grey relational grades (the paper's): "
        + ", ".join(
            f"{n} {g:.3f} ({p})" for n, g, p in zip(INPUTS, grades, PAPER_GRADES, strict=True)
        ),
        f"The IQR screen flags {learners.iqr_outliers(table['k']).sum()} values of k and "
        f"{learners.iqr_outliers(np.log(table['k'])).sum()} of ln k (the paper: none). All stay.",
    ]


def _real_soils(predictors: dict[str, learners.Predictor], folder: Path) -> list[str]:
    soils = np.array(list(REAL_SOILS.values()))
    columns = {"measured": soils[:, 4]} | {name: f(soils[:, :4]) for name, f in predictors.items()}
    columns |= _classical(soils[:, :4]) | {"shipped": np.array(list(map(_shipped, soils)))}
    write_table(folder / "real-soils.csv", {"soil": list(REAL_SOILS), **columns})
    lines = ["k in m/s of the paper's real soils, which are far outside the simulated gradings:"]
    lines.append(" " * 5 + "".join(f"{name[:13]:>15}" for name in columns))
    return lines + [
        f"{name:5}"
        + "".join(f"{values[k]:15.2e}".replace("nan", "  -") for values in columns.values())
        for k, name in enumerate(REAL_SOILS)
    ]


def reproduce(folder: Path, report: Callable[[int, int], None]) -> str:
    table = np.genfromtxt(TABLE, delimiter=",", names=True)
    x, k = np.column_stack([table[name] for name in INPUTS]), table["k"]
    lines = _screen(table, x, folder)

    # The four sizes of one packing stay on one side of each split.
    packings = np.unique(table["porosity"], return_inverse=True)[1]
    splits = [np.isin(packings, held) for _, held in folds(int(packings.max()) + 1, 4, 0)]
    predicted = {name: np.zeros_like(k) for name in (*learners.LEARNERS, "Equation 5")}
    figure, ((axis,),) = panels(1, 1, 5, 3.6)
    for number, held in enumerate(splits):
        predictors = {"Equation 5": learners.fit_equation_5(x[~held], k[~held])}
        for index, name in enumerate(learners.LEARNERS):
            predictors[name], history = learners.tuned(
                name, x[~held], k[~held], packings[~held], number
            )
            axis.semilogy(
                range(1, len(history) + 1), history, f"C{index}", label=None if number else name
            )
            report(3 * number + index + 1, 3 * len(splits))
        for name, predictor in predictors.items():
            predicted[name][held] = predictor(x[held])
    axis.set(xlabel="generation of the swarm", ylabel="RMSE of ln k in the inner folds")
    axis.legend()
    save(figure, folder / "swarm.png")

    predicted |= _classical(x) | {
        "Kozeny–Carman on Sauter": kozeny_carman(table["sauter"], x[:, 3])
    }
    figure, axes = panels(2, 4, 3.3, 3.1)
    lines.append(
        "Means of four folds: R², and MAE, RMSE and U95 in cm/s (the paper's, in its own unit)"
    )
    rows = []
    for axis, (name, values) in zip(axes.flat, predicted.items(), strict=False):
        scores = [regression_scores(100 * values[held], 100 * k[held]) for held in splits]
        rows.append({key: float(np.mean([s[key] for s in scores])) for key in scores[0]})
        paper = f"  ({PAPER_SCORES[name]})" if name in PAPER_SCORES else ""
        lines.append(
            f"  {name:24}" + "".join(f"{value:10.4g}" for value in rows[-1].values()) + paper
        )
        axis.loglog(k, values, ".", [k.min(), k.max()], [k.min(), k.max()], "k", markersize=3)
        axis.set(title=name, xlabel="simulated k (m/s)", ylabel="predicted k (m/s)")
    axes[-1, -1].remove()
    save(figure, folder / "parity.png")
    write_table(
        folder / "scores.csv",
        {"model": list(predicted)} | {key: [row[key] for row in rows] for key in rows[0]},
    )
    lines += _real_soils(predictors, folder)
    write_text(folder / "summary.txt", "\n".join(lines) + "\n")
    return "\n".join(lines)
