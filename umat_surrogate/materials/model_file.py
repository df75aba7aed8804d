"""A trained model, and the HDF5 file that holds it (docs/formats.md)."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import FileFormat
from umat_surrogate.materials.migration import fingerprint, from_version_1
from umat_surrogate.mechanics.density import Quadratic
from umat_surrogate.mechanics.scales import Equations, Scales, quadratic

FORMAT = FileFormat("model", 2)
SHIPPED = Path(__file__).parents[1] / "assets" / "models"
MAX_FILE_BYTES = 64 * 2**20
MAX_WIDTH = 256


@dataclass(frozen=True)
class TrainingRange:
    """Where the training data lay. Each pair is the lowest and the highest value."""

    pressure: tuple[float, float]  # kPa
    uniformity: tuple[float, float]
    looseness: tuple[float, float]  # void ratio on a scale that all gradings share
    # The states in the data satisfy |faces·coordinates − centres| ≤ 1.
    faces: Float[np.ndarray, "faces coordinates"]
    centres: Float[np.ndarray, " faces"]
    # For a calibrated model, the faces and centres round its laboratory tests alone.
    measured: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Model:
    cell: str  # "gru" or "lstm"
    width: int
    scales: Scales
    weights: dict[str, np.ndarray]
    range: TrainingRange
    core: Float[np.ndarray, "2 features"]  # the elastic core's moduli (cells/core.py)
    density_limits: tuple[Quadratic, Quadratic] | None = None  # e_min and e_max
    about: dict[str, Any] = field(default_factory=dict)  # its recipe, data and test errors

    def _law(self) -> dict[str, Any]:
        return {
            key: value for key, value in asdict(self).items() if key not in ("weights", "about")
        }

    def fingerprint(self) -> str:
        """Equal for two models that give the same numbers."""
        return fingerprint(self._law(), self.weights)

    def void_ratio_limits(self, uniformity: Any = None, xp: Any = np) -> tuple[Any, Any] | None:
        """e_min and e_max at a grading, if the model knows them."""
        if self.density_limits is None:
            return None
        grading = 0.0 if uniformity is None else xp.log(uniformity / self.scales.uniformity)
        return quadratic(self.density_limits[0], grading), quadratic(
            self.density_limits[1], grading
        )

    def void_ratios(self, uniformity: Any, margin: float = 0.0, xp: Any = np) -> tuple[Any, Any]:
        """The lowest and highest void ratio in the data at a grading, widened in looseness."""
        grading = xp.log(uniformity / self.scales.uniformity)
        middling = self.scales.middling_log_volume(grading)
        (low, high), spread = self.range.looseness, self.scales.log_volume_spread
        return (
            xp.exp(middling + spread * (low - margin)) - 1,
            xp.exp(middling + spread * (high + margin)) - 1,
        )

    def usual_void_ratios(self) -> tuple[float, float]:
        """Most of the range of the default grading, from very dense to loose."""
        low, high = self.void_ratios(self.scales.uniformity)
        low, high = low + 0.15 * (high - low), low + 0.8 * (high - low)
        densest, loosest = self.void_ratio_limits() or (low, high)
        return max(low, densest), min(high, loosest)

    def middling_void_ratio(self, uniformity: float | None = None) -> float:
        grading = np.log((uniformity or self.scales.uniformity) / self.scales.uniformity)
        return round(float(np.expm1(self.scales.middling_log_volume(grading))), 2)


def fitted_core(
    cell: str, width: int, scales: Scales, weights: dict[str, np.ndarray], covered: TrainingRange
) -> Float[np.ndarray, "2 features"]:
    from umat_surrogate.cells.stiffness import fit_core
    from umat_surrogate.cells.weights import build_cell

    return fit_core(build_cell(cell, scales, width, weights), covered.uniformity)


def write_model(path: Path, model: Model) -> None:
    with FORMAT.writing(path) as file:
        law = json.dumps(model._law(), default=np.ndarray.tolist, sort_keys=True)
        # Fixed-length strings, which HDF5 keeps under its checksums.
        file.attrs["law"] = np.bytes_(law)
        file.attrs["about"] = np.bytes_(json.dumps(model.about))
        for name, values in model.weights.items():
            file.create_dataset(f"weights/{name}", data=values, fletcher32=True)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.h5"))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _all_of(kind: type, table: dict[str, Any]) -> dict[str, Any]:
    """The file must give every constant, so that no default of this release decides a number."""
    return {entry.name: _as_tuples(table[entry.name]) for entry in fields(kind)}


def read_model(name_or_path: str | Path) -> Model:
    path = (
        SHIPPED / f"{name_or_path}.h5" if name_or_path in shipped_models() else Path(name_or_path)
    )
    if not path.is_file():
        raise InputError(
            f"Unknown model '{name_or_path}'. It is not a file, and the shipped models are: "
            f"{', '.join(shipped_models())}."
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB for a model.")
    with FORMAT.reading(path) as file:
        law, about = json.loads(file.attrs["law"]), json.loads(file.attrs["about"])
        # In their stored order, since HDF5 can crash as it sorts the names in a damaged file.
        names: list[bytes] = []
        group = file["weights"]
        group.id.links.iterate(names.append, order=h5py.h5.ITER_NATIVE)
        weights = {name.decode(): group[name][:].astype(float) for name in sorted(names)}
        if not all(np.isfinite(values).all() for values in weights.values()):
            raise InputError(f"{path} has weights that are not finite.")
        if law["cell"] not in ("gru", "lstm") or not 4 <= law["width"] <= MAX_WIDTH:
            raise InputError(f"{path} has an unknown cell: {law['cell']} of width {law['width']}.")
        is_version_1 = file.attrs["format_version"] == 1
        if is_version_1:
            law, about = from_version_1(law, about, weights)
        equations = Equations(**_all_of(Equations, law["scales"]["equations"]))
        scales = Scales(**_all_of(Scales, law["scales"]) | {"equations": equations})
        limits = _all_of(TrainingRange, law["range"])
        arrays = {key: np.array(limits[key], dtype=float) for key in ("faces", "centres")}
        measured = limits["measured"] and tuple(map(np.array, limits["measured"]))
        covered = TrainingRange(**limits | arrays | {"measured": measured})
        parts = law["cell"], law["width"], scales, weights, covered
        core = fitted_core(*parts) if is_version_1 else np.array(law["core"], dtype=float)
        return Model(*parts, core, _as_tuples(law["density_limits"]), about)
