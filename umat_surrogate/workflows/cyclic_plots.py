"""Plots of what is read from cyclic tests."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from umat_surrogate.core.figures import panels, save

Columns = dict[str, np.ndarray]


def plot_cycles(cycles: Columns, title: str, path: Path) -> None:
    curves = {
        "G (MPa)": cycles["shear_modulus"] / 1000,
        "damping (%)": 100 * cycles["damping_ratio"],
    }
    if "pore_pressure_ratio" in cycles:
        curves["highest pore-pressure ratio"] = cycles["pore_pressure_ratio"]
    figure, (axes,) = panels(1, len(curves))
    for axis, (label, values) in zip(axes, curves.items(), strict=True):
        axis.plot(cycles["cycle"], values, marker="o", markersize=3)
        axis.set(xlabel="cycle", ylabel=label)
        axis.set_ylim(bottom=min(axis.get_ylim()[0], 0))
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle(title, parse_math=False)
    save(figure, path)


def plot_modulus_reduction(columns: Columns, title: str, path: Path) -> None:
    curves = {"G/G0": columns["modulus_ratio"], "damping (%)": 100 * columns["damping_ratio"]}
    figure, (axes,) = panels(1, 2)
    for axis, (label, values) in zip(axes, curves.items(), strict=True):
        axis.semilogx(100 * columns["shear_strain_amplitude"], values, marker="o")
        axis.set(xlabel="shear strain amplitude (%)", ylabel=label)
        axis.set_ylim(bottom=min(values.min(), 0))
    figure.suptitle(title, parse_math=False)
    save(figure, path)


def plot_resistance(columns: Columns, most_cycles: int, title: str, path: Path) -> None:
    cycles, ratios = columns["cycles_to_liquefaction"], columns["cyclic_stress_ratio"]
    figure, ((axis,),) = panels(1, 1, 5.2, 4)
    axis.plot(cycles, ratios, marker="o", label="liquefied")
    if len(lasted := ratios[np.isnan(cycles)]):
        axis.plot(np.full(len(lasted), most_cycles), lasted, ">", label="did not liquefy")
        axis.legend()
    axis.set(xlabel="cycles to liquefaction", ylabel="cyclic stress ratio", xscale="log")
    axis.set(xlim=(0.8, 1.5 * most_cycles), ylim=(0, 1.1 * ratios.max()))
    axis.xaxis.set_major_formatter("{x:g}")
    figure.suptitle(title, parse_math=False)
    save(figure, path)
