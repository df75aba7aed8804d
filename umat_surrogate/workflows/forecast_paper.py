"""The figures and tables of the paper on recurrent forecasts, from our own cylinder tests."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.files import write_table, write_text
from umat_surrogate.core.measures import mape, r_squared
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.dem.cylinder_recipe import RECORDS_PER_ROSE
from umat_surrogate.forecasting.curves import FOLDER, OUTPUTS, STRAINS, Curves, Tests, read_tests
from umat_surrogate.forecasting.fitting import COMPARED_WINDOWS, PLANS, fit_all
from umat_surrogate.forecasting.forecaster import INPUTS, WINDOW, Forecaster, read_forecaster
from umat_surrogate.forecasting.network import KINDS
from umat_surrogate.forecasting.scores import best_possible, predictions, scores
from umat_surrogate.mechanics.fabric import anisotropy, patch_corners
from umat_surrogate.workflows.forecast import HEADINGS, plot_curves

GLASS_BEADS = np.array([[0.49, 0.003, 0.4, 1.29, 500]])
OTHER_TESTS = {"test-201": "Test 201", "test-202": "Test 202", "between": "Between the densities"}
Forecasters = Mapping[str, Forecaster]


def _roses(test: Sequence, path: Path) -> None:
    figure, corners = Figure(figsize=(12, 3.6), layout="constrained"), patch_corners()
    span = (-1.2, 1.2)
    for k, counts in enumerate(np.array(test.about["roses"])):
        axis = figure.add_subplot(1, 4, k + 1, projection="3d")
        length = (counts / counts.mean()).ravel()
        tips = corners * length[:, None, None]
        sides = np.stack([tips, np.roll(tips, 1, axis=1), 0 * tips, 0 * tips], axis=2)
        faces = np.concatenate([tips[:, None], sides], axis=1).reshape(-1, 4, 3)
        colours = np.repeat(colormaps["viridis"](length / 2), 5, axis=0)
        axis.add_collection3d(Poly3DCollection(faces, facecolors=colours, ec="0.2", lw=0.1))
        title = f"{STRAINS[k * RECORDS_PER_ROSE]:.0%}: σc = {anisotropy(counts):.3f}"
        axis.set(xlim=span, ylim=span, zlim=span, title=title, box_aspect=(1, 1, 1))
        axis.view_init(elev=8)
        axis.set_axis_off()
    figure.suptitle(f"Contact directions in test {test.name}, by axial strain")
    save(figure, path)


def _database(tests: Tests, folder: Path) -> list[str]:
    dense = np.char.find(tests.names, "-D-") > 0
    figure, (axes,) = panels(1, 4, 3.6, 3.2)
    for part, colour in ((tests[dense], "tab:blue"), (tests[~dense], "tab:orange")):
        plot_curves(axes, dict(zip(part.names, part.curves, strict=True)), c=colour, lw=0.3)
    figure.suptitle("Dense (blue) and medium dense (orange)")
    save(figure, folder / "database.png")
    sequences = read_sequences(FOLDER / "tests.h5")
    _roses(sequences[0], folder / "roses.png")
    grains = [s.about["grains"] for s in sequences]
    e = [f"{x.min():.3f} to {x.max():.3f}" for x in (tests.indices[d, 0] for d in (dense, ~dense))]
    return [
        f"{len(sequences)} tests, with {min(grains):,} to {max(grains):,} grains. The void ratio "
        f"is {e[0]} (dense) and {e[1]} (medium dense)."
    ]


def _training(forecasters: Forecasters, validation: Tests, folder: Path) -> list[str]:
    figure, (axes,) = panels(1, 3)
    lines = ["", "| Scaled MAE on the validation tests | 35 | 45 | 55 |", "|---|---|---|---|"]
    first = max(COMPARED_WINDOWS)  # so that every window is judged on the same records
    indices, curves = validation.indices, validation.curves
    for kind in KINDS:
        epochs, training, held_out = forecasters[kind].losses.T
        axes[0].semilogy(epochs, training, label=f"{kind.upper()}, training")
        axes[0].semilogy(epochs, held_out, "--", label=f"{kind.upper()}, validation")
        networks = [forecasters[f"{kind}-window-{window}"] for window in COMPARED_WINDOWS]
        span = np.ptp(networks[0].bounds[:, INPUTS:], axis=0)
        modes = {
            "one-step": [net.one_step(indices, curves) for net in networks],
            "warm-started": [net.continued(indices, curves[:, :first]) for net in networks],
        }
        for axis, (mode, found) in zip(axes[1:], modes.items(), strict=True):
            errors = [np.abs((x - curves) / span)[:, first:].mean() for x in found]
            bounded = np.where(np.less(errors, 1), errors, np.nan)
            label = kind.upper() + " (diverges)" * bool(np.isnan(bounded).any())
            axis.plot(COMPARED_WINDOWS, bounded, "o-", label=label)
            axis.set(xlabel="window", ylabel=f"{mode} MAE, scaled", xticks=COMPARED_WINDOWS)
            cells = " | ".join(f"{x:.4f}" if x < 1 else "diverges" for x in errors)
            lines.append(f"| {mode}, {kind.upper()} | {cells} |")
    axes[0].set(xlabel="epoch", ylabel="MSE, scaled")
    for axis in axes:
        axis.legend()
    save(figure, folder / "training.png")
    return lines


def _compare(tests: Tests, found: Mapping[str, Curves], path: Path) -> None:
    figure, grid = panels(len(tests.names), 4, 3.6, 2.7)
    for k, axes in enumerate(grid):
        plot_curves(axes, {"DEM": tests.curves[k]}, c="0.55", lw=1)
        for mode, line in (("warm-started, steadied", "-"), ("blind,", "--")):
            names = [f"{mode} {kind.upper()}" for kind in KINDS]
            plot_curves(axes, {name: found[name][k] for name in names}, ls=line, lw=1.2)
        axes[0].set_title(tests.names[k], loc="left")
    grid[0, 0].legend(fontsize=7)
    save(figure, path)


def _boxes(tests: Tests, found: Mapping[str, Curves], path: Path) -> None:
    figure, grid = panels(2, len(KINDS))
    for axes, (label, measure) in zip(grid, (("MAPE (%)", mape), ("R²", r_squared)), strict=True):
        for axis, kind in zip(axes, KINDS, strict=True):
            name = f"warm-started, steadied {kind.upper()}"
            pair = found[name][:, WINDOW:], tests.curves[:, WINDOW:]
            values = [list(map(measure, *(x[..., k] for x in pair))) for k in range(len(OUTPUTS))]
            axis.boxplot(values, tick_labels=OUTPUTS, showfliers=False)
            axis.set(title=name, ylabel=f"{label} of one test")
    save(figure, path)


def _table(title: str, tests: Tests, found: Mapping[str, Curves], path: Path) -> list[str]:
    rows = {name: scores(curves, tests.curves) for name, curves in found.items()}
    measures = next(iter(rows.values()))
    write_table(
        path,
        {"predictor": list(rows)}
        | {
            f"{measure} {output}": [row[measure][k] for row in rows.values()]
            for measure in measures
            for k, output in enumerate(OUTPUTS)
        },
    )
    shown = {"MAPE": "{:.2f}", "R2": "{:.3f}"}
    shown |= {"median R2 of one test": "{:.2f}"} if len(tests.names) > 2 else {}
    lines = ["", f"| {title} | {' | '.join(shown)} |", "|---" * (len(shown) + 1) + "|"]
    for name, row in rows.items():
        cells = (", ".join(map(form.format, row[measure])) for measure, form in shown.items())
        text = " | ".join(cells) if row["MAPE"][0] < 1000 else "diverges" + " |" * (len(shown) - 1)
        lines.append(f"| {name} | {text} |")
    return lines


def _glass_beads(forecasters: Forecasters, folder: Path) -> list[str]:
    curves = {kind.upper(): forecasters[f"{kind}-blind"].blind(GLASS_BEADS)[0] for kind in KINDS}
    columns = {
        f"{name} {heading}": values
        for name, curve in curves.items()
        for heading, values in zip(HEADINGS, curve.T, strict=True)
    }
    write_table(folder / "glass-beads.csv", {"axial strain (-)": STRAINS, **columns})
    figure, (axes,) = panels(1, 4, 3.6, 3)
    plot_curves(axes, curves)
    axes[0].legend()
    figure.suptitle("Glass beads: a blind forecast, outside the training range")
    save(figure, folder / "glass-beads.png")
    peaks = " and ".join(f"{curve[:, 0].max():.0f} kPa ({name})" for name, curve in curves.items())
    return ["", f"Glass beads, blind and outside the training range: peak q is {peaks}."]


def reproduce(folder: Path, report: Callable[..., None], retrain: bool) -> str:
    folder = folder / "recurrent-forecast"
    weights = folder / "weights" if retrain else FOLDER
    if retrain:
        fit_all(weights, report)
    forecasters = {name: read_forecaster(name, weights) for name in PLANS}
    everything = read_tests("tests")
    training, validation, test = everything.split()
    lines = _database(everything, folder) + _training(forecasters, validation, folder)
    for name, part in (("training", training[::47]), ("validation", validation[::11])):
        _compare(part, predictions(forecasters, part), folder / f"{name}-curves.png")

    lines += ["", f"Each cell is {', '.join(OUTPUTS)}, after the first {WINDOW} records."]
    found = predictions(forecasters, test)
    _compare(test[::8], {name: x[::8] for name, x in found.items()}, folder / "test-curves.png")
    _boxes(test, found, folder / "test-errors.png")
    repeats = read_tests("repeats")
    second = repeats[[list(repeats.names).index(name) for name in test.names]].curves
    found["a second packing"] = second
    found["the limit that scatter sets"] = best_possible(test.curves, second)
    lines += _table("The 30 tests of the test split", test, found, folder / "test.csv")
    for name, title in OTHER_TESTS.items():
        others = read_tests(name)
        found = predictions(forecasters, others)
        _compare(others, found, folder / f"{name}.png")
        lines += _table(title, others, found, folder / f"{name}.csv")
    summary = "\n".join(lines + _glass_beads(forecasters, folder))
    write_text(folder / "summary.md", summary + "\n")
    return summary
