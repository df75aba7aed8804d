"""k as Kozeny–Carman on d10, times a correction that networks learned from measured sands."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import FileFormat
from umat_surrogate.learning.network import Network, Scaling
from umat_surrogate.permeability.formulas import kinematic_viscosity, kozeny_carman
from umat_surrogate.permeability.sieve_curve import SieveCurve

FORMAT = FileFormat("permeability model", 1)
SHIPPED = Path(__file__).parents[1] / "assets" / "permeability.h5"
USUAL_POROSITY = 0.39
# Outside its data the correction fades, between these distances in half-widths from the middle.
FADE = (1.15, 1.5)
# The band for soils unlike any that were measured, in log10 k: a constant and a slope on log10 Cu.
# It is assumed.
UNTESTED_BAND = (0.5, 0.7)
# Past these, such soils are refused: a gravel's Cu, and any soil's porosity.
WIDEST_GRAVEL, LOWEST_POROSITY = 10, 0.25
CLASS_EDGES = np.r_[0.002, 0.004, 0.008, 0.016, 0.025, 0.035, 0.05, np.geomspace(0.063, 2, 21)]
Features = Float[np.ndarray, "*samples features"]
FINES, SPREAD, NO_POROSITY, SIEVED_ONLY = 10, 12, 14, 15


def check_soil(curve: SieveCurve, porosity: float | None) -> None:
    fines, clay = curve.passing_at([0.063, 0.008])
    if fines > 50.5 or (clay > 10 and curve.sizes[0] <= 0.01):
        raise InputError(
            f"With {fines:.0f} % under 0.063 mm and {clay:.0f} % under 0.008 mm, this is a silt, a "
            "clay or a soil that they govern. Its grading does not give its permeability."
        )
    if porosity is not None and not 0.1 <= porosity <= 0.65:
        raise InputError(
            f"A porosity of {porosity} is outside 0.1 to 0.65. It is a fraction, and a soil that "
            "is more open than that is a peat or a clay."
        )


def check_d10(curve: SieveCurve) -> None:
    if curve.passing[0] > 10:
        raise InputError(
            f"{curve.passing[0]:g} % passes the finest sieve, of {curve.sizes[0]:g} mm, so d10 is "
            "unknown. It needs finer sieves or a sedimentation test."
        )


def _check_unmeasured_soil(curve: SieveCurve, porosity: float | None) -> None:
    """Kozeny–Carman on d10 is many times too low for dense, well-graded gravels."""
    gravel = 100 - curve.passing_at(2)
    if gravel > 15 and curve.uniformity > WIDEST_GRAVEL:
        raise InputError(
            f"With {gravel:.0f} % over 2 mm and Cu = {curve.uniformity:.3g}, this is a well-graded "
            "gravelly soil. No relation here holds for it, so its k must be measured."
        )
    if porosity is not None and porosity < LOWEST_POROSITY:
        raise InputError(
            f"A porosity of {porosity} is below those of the measured sands, and no relation here "
            f"holds under {LOWEST_POROSITY}. Its k must be measured."
        )


def features(curve: SieveCurve, porosity: float | None) -> Features:
    sizes = np.log10(curve.d([3, 5, 10, 20, 30, 50, 70, 90]))
    fines = np.sqrt(curve.passing_at([0.008, 0.02, 0.063, 0.125]))
    is_coarse = np.median(np.diff(np.log(curve.sizes))) > 0.4
    sieved_only = is_coarse or (curve.sizes[0] > 0.02 and curve.passing[0] > 0)
    # Between ordinary sieves the classes would only show the interpolation.
    classes = np.sqrt(np.diff(curve.passing_at(CLASS_EDGES), prepend=0)) * (not sieved_only)
    spread = np.log10(curve.uniformity)
    return np.r_[
        sizes, fines, spread, porosity or USUAL_POROSITY, porosity is None, sieved_only, classes
    ]


def log_kozeny_carman(x: Features) -> np.ndarray:
    return np.log10(kozeny_carman(10 ** x[..., 2], x[..., 13]))


def band_terms(x: Features) -> np.ndarray:
    return np.stack([x[..., FINES], x[..., NO_POROSITY], x[..., SIEVED_ONLY]], axis=-1)


@dataclass(frozen=True)
class PermeabilityModel:
    scaling: Scaling
    networks: list[Network]
    offset: float  # of the clean sands from Kozeny–Carman, in log10 k
    band: Float[np.ndarray, "4"]  # its half-width: slopes on `band_terms`, and a constant
    about: dict[str, Any]

    def log_k(self, x: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At 10 °C; the half-width of its 90 % band; and the share of the correction in it."""
        scaled = self.scaling(x)
        share = np.interp(np.abs(scaled[..., :NO_POROSITY]).max(axis=-1), FADE, (1, 0))
        learned = np.mean(
            [network(scaled.clip(-1, 1))[..., 0] for network in self.networks], axis=0
        )
        band = np.maximum(band_terms(x) @ self.band[:-1] + self.band[-1], 0.1)
        return (
            log_kozeny_carman(x) + share * learned + (1 - share) * self.offset,
            share * band
            + (1 - share) * np.maximum(band, UNTESTED_BAND[0] + UNTESTED_BAND[1] * x[..., SPREAD]),
            share,
        )

    def write(self, path: Path) -> None:
        arrays = {"band": self.band, **vars(self.scaling)}
        arrays |= {
            key: np.array([getattr(n, key) for n in self.networks]) for key in ("hidden", "output")
        }
        with FORMAT.writing(path) as file:
            file.attrs.update(offset=self.offset, about=np.bytes_(json.dumps(self.about)))
            for name, values in arrays.items():
                file.create_dataset(name, data=values, fletcher32=True)


def read_permeability_model(path: Path) -> PermeabilityModel:
    with FORMAT.reading(path) as file:
        return PermeabilityModel(
            Scaling(file["centre"][:], file["half_width"][:]),
            list(map(Network, file["hidden"][:], file["output"][:])),
            float(file.attrs["offset"]),
            file["band"][:],
            json.loads(file.attrs["about"]),
        )


@cache
def _shipped() -> PermeabilityModel:
    return read_permeability_model(SHIPPED)


class Estimate(NamedTuple):
    k: float  # m/s
    low: float  # 9 in 10 measured sands lay between these
    high: float
    method: str


def estimate(
    sizes_mm: ArrayLike,
    percent_passing: ArrayLike,
    porosity: float | None = None,
    temperature_c: float = 20,
    model: str | Path | None = None,
) -> Estimate:
    """k with its band. `model` is a file from `permeability fit`, in place of the shipped one."""
    curve = SieveCurve(sizes_mm, percent_passing)
    check_soil(curve, porosity)
    check_d10(curve)
    fitted = _shipped() if model is None else read_permeability_model(Path(model))
    log_k, band, share = map(float, fitted.log_k(features(curve, porosity)))
    if share < 1:
        _check_unmeasured_soil(curve, porosity)
    k = 10**log_k * kinematic_viscosity(10) / kinematic_viscosity(temperature_c)
    method = "measured sands" if share == 1 else f"{'partly ' * (share > 0)}scaled by Kozeny–Carman"
    return Estimate(k, k / 10**band, k * 10**band, method)


def predict(
    sizes_mm: ArrayLike,
    percent_passing: ArrayLike,
    porosity: float | None = None,
    temperature_c: float = 20,
    model: str | Path | None = None,
) -> float:
    """The saturated permeability k, in m/s. `estimate` gives its uncertainty too."""
    return estimate(sizes_mm, percent_passing, porosity, temperature_c, model).k
