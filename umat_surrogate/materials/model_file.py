"""A trained model, and the HDF5 file that holds it (docs/formats.md)."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.files import FileFormat
from umat_surrogate.mechanics.scales import Scales

FORMAT = FileFormat("model", 1)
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
    about: dict[str, Any] = field(default_factory=dict)  # its recipe, data and test errors

    def _law_json(self) -> str:
        law = {key: value for key, value in asdict(self).items() if key not in ("weights", "about")}
        return json.dumps(law, default=np.ndarray.tolist, sort_keys=True)

    def fingerprint(self) -> str:
        """Equal for two models that give the same numbers."""
        digest = hashlib.sha256(self._law_json().encode())
        for name, values in sorted(self.weights.items()):
            digest.update(name.encode() + values.astype("<f8").tobytes())
        return digest.hexdigest()

    def void_ratios(self, uniformity: Any, margin: float = 0.0, xp: Any = np) -> tuple[Any, Any]:
        """The lowest and highest void ratio in the data at a grading, widened in looseness."""
        grading = xp.log(uniformity / self.scales.uniformity)
        middling = self.scales.middling_log_volume(grading)
        (low, high), spread = self.range.looseness, self.scales.log_volume_spread
        return (
            xp.exp(middling + spread * (low - margin)) - 1,
            xp.exp(middling + spread * (high + margin)) - 1,
        )

    def middling_void_ratio(self, uniformity: float | None = None) -> float:
        grading = np.log((uniformity or self.scales.uniformity) / self.scales.uniformity)
        return round(float(np.expm1(self.scales.middling_log_volume(grading))), 2)


def write_model(path: Path, model: Model) -> None:
    with FORMAT.writing(path) as file:
        # Fixed-length strings, which HDF5 keeps under its checksums.
        file.attrs["law"] = np.bytes_(model._law_json())
        file.attrs["about"] = np.bytes_(json.dumps(model.about))
        for name, values in model.weights.items():
            file.create_dataset(f"weights/{name}", data=values, fletcher32=True)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.h5"))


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
        law = json.loads(file.attrs["law"])
        weights = {name: values[:].astype(float) for name, values in file["weights"].items()}
        if not all(np.isfinite(values).all() for values in weights.values()):
            raise InputError(f"{path} has weights that are not finite.")
        if law["cell"] not in ("gru", "lstm") or not 4 <= law["width"] <= MAX_WIDTH:
            raise InputError(f"{path} has an unknown cell: {law['cell']} of width {law['width']}.")
        scales, limits = law["scales"], law["range"]
        return Model(
            cell=law["cell"],
            width=law["width"],
            scales=Scales(**scales | {"log_volume": tuple(scales["log_volume"])}),
            weights=weights,
            range=TrainingRange(
                pressure=tuple(limits["pressure"]),
                uniformity=tuple(limits["uniformity"]),
                looseness=tuple(limits["looseness"]),
                faces=np.array(limits["faces"], dtype=float),
                centres=np.array(limits["centres"], dtype=float),
                measured=limits.get("measured") and tuple(map(np.array, limits["measured"])),
            ),
            about=json.loads(file.attrs["about"]),
        )
