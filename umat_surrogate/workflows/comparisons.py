"""Plots of a model (bold) over the tests that judge it (thin). Compression is positive."""

from typing import Any

import numpy as np

from umat_surrogate.data.sequences import Sequence
from umat_surrogate.element.driver import History, PointDriver
from umat_surrogate.learning.scores import Ensemble, is_small_strain, secant_modulus
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.programmes import Oedometer, Triaxial
from umat_surrogate.mechanics.tensors import IDENTITY, deviator_stress, pressure, shear_strain

_CURVES = {
    "axial strain (%)": lambda stress, strain: -100 * strain[..., 2],
    "γ13 (%)": lambda stress, strain: 100 * strain[..., 4],
    "εv (%)": lambda stress, strain: -100 * strain @ IDENTITY,
    "shear strain travelled (%)": lambda stress, strain: (
        100 * np.cumsum(shear_strain(np.diff(strain, axis=-2, prepend=strain[..., :1, :])), axis=-1)
    ),
    "p (kPa)": lambda stress, strain: pressure(stress),
    "q (kPa)": lambda stress, strain: stress[..., :2].mean(axis=-1) - stress[..., 2],
    "|q| (kPa)": lambda stress, strain: deviator_stress(stress),
    "τ13 (kPa)": lambda stress, strain: stress[..., 4],
    "σv (kPa)": lambda stress, strain: -stress[..., 2],
    "σh (kPa)": lambda stress, strain: -stress[..., :2].mean(axis=-1),
    "γ13": lambda stress, strain: strain[..., 1:, 4],
    "G (MPa)": lambda stress, strain: secant_modulus(stress, strain) / 1000,
}
_OEDOMETER = [("σv (kPa)", "axial strain (%)"), ("σv (kPa)", "σh (kPa)")]


def _shear_panels(strain: str, stress: str, constant_volume: bool) -> list[tuple[str, str]]:
    return [(strain, stress), ("p (kPa)", stress) if constant_volume else (strain, "εv (%)")]


def _draw(
    axes: Any, pairs: list[tuple[str, str]], tests: Any, model: History | None, title: str
) -> None:
    layers: list[tuple[Any, dict[str, Any]]]
    layers = [(tests, {"color": "grey", "lw": 0.7}), (model, {"lw": 2})] if model else [(tests, {})]
    for axis, (x, y) in zip(axes, pairs, strict=True):
        for curves, style in layers:
            axis.plot(*(_CURVES[k](curves.stress, curves.strain).T for k in (x, y)), **style)
        axis.set(xlabel=x, ylabel=y, xscale="log" if x == "γ13" else "linear")
    axes[0].set_title(title, parse_math=False)


def draw_ensemble(axes: Any, ensemble: Ensemble, history: History) -> None:
    sheared = np.ptp(history.strain[:, 4]) > 1e-9
    names = ("γ13 (%)", "τ13 (kPa)") if sheared else ("axial strain (%)", "q (kPa)")
    pairs = _shear_panels(*names, not getattr(ensemble.programme, "drained", True))
    if is_small_strain(ensemble):
        pairs[0] = ("γ13", "G (MPa)")
    is_oedometer = isinstance(ensemble.programme, Oedometer)
    _draw(axes, _OEDOMETER if is_oedometer else pairs, ensemble, history, ensemble.test)


def draw_sequence(axes: Any, sequence: Sequence, history: History | None = None) -> None:
    control = sequence.about.get("control")
    pairs = _shear_panels("shear strain travelled (%)", "|q| (kPa)", False)
    if control in ("drained", "undrained"):
        pairs = _shear_panels("axial strain (%)", "q (kPa)", control == "undrained")
    _draw(axes, _OEDOMETER if control == "oedometer" else pairs, sequence, history, sequence.name)


def draw_envelopes(axes: Any, material: Surrogate) -> None:
    """After Gudehus, in the plane of √2·σr and σa."""
    scales = material.model.scales
    low, high = material.model.usual_void_ratios()
    angles = np.linspace(0, 2 * np.pi, 181)
    # The probes must reach well past the elastic core.
    radial = np.sin(angles) / np.sqrt(2)
    size = max(scales.elastic_strain / 10, 6 * scales.equations.core_radius)
    probes = size * np.column_stack([radial, radial, np.cos(angles), np.zeros((len(angles), 3))])
    for axis, e in zip(axes, np.linspace(low, high, 3), strict=True):
        for strain in scales.elastic_strain * np.array([-100, -0.5, 0, 0.5, 100]):
            start = material.initial_state([-100 * IDENTITY], e)
            legs = Triaxial(axial_strain=strain, records=1).legs(start.stress[0])
            state = PointDriver(material, start).run(legs).state[-1]
            stress = material.update(state[np.zeros(len(angles), int)], probes, False).stress
            (line,) = axis.plot(-np.sqrt(2) * stress[:, 0], -stress[:, 2])
            axis.plot(
                -np.sqrt(2) * state.stress[0, 0], -state.stress[0, 2], "+", c=line.get_color()
            )
        axis.set(
            xlabel="√2·σr (kPa)", ylabel="σa (kPa)", title=f"e = {e:.2f}, probes of {size:.0e}"
        )
