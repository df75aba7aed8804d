"""A trained model as a material."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError
from umat_surrogate.materials.material import Material, State, per_point, refuse, six_columns
from umat_surrogate.materials.model_file import Model, read_model, shipped_models
from umat_surrogate.mechanics.tensors import deviator_stress, pressure
from umat_surrogate.native.kernels import Backend, build_kernel

if TYPE_CHECKING:
    from umat_surrogate.native.law import Law

# How far past the training data a point may start. Nearer than this, its range field tells.
LOOSENESS_MARGIN = 1.0  # about 0.04 of void ratio
UNIFORMITY_MARGIN = 1.1  # a factor
PRESSURE_MARGIN = 10.0  # a factor


class Surrogate(Material):
    def __init__(self, model: Model, source: str = "the model", backend: Backend = "auto") -> None:
        """`source` is the shipped name or the path that the model came from."""
        self.model, self.source, self.name = model, source, Path(source).stem
        self.identity = model.fingerprint()
        self.kernel = build_kernel(self.law, self.identity.encode(), backend)
        self.state_size = self.kernel.start(np.ones((0, 8))).shape[1]

    def law(self) -> "Law":
        from umat_surrogate.materials.surrogate_law import SurrogateLaw

        return SurrogateLaw(self.model)

    def initial_state(
        self,
        stress: ArrayLike,
        void_ratio: ArrayLike | None = None,
        uniformity: ArrayLike | None = None,
    ) -> State:
        """Points consolidated to `stress`, shaped (n, 6), in kPa with tension positive.

        `void_ratio` and `uniformity` (Cu by mass) are numbers, or have one value for each point.
        """
        if void_ratio is None:
            raise InputError(f"{self.name} needs a void_ratio.")
        stress = six_columns(stress, "stress")
        e = per_point(void_ratio, "void_ratio", len(stress))
        default = self.model.scales.uniformity
        cu = per_point(default if uniformity is None else uniformity, "uniformity", len(stress))
        self._check_stress(stress)
        self._check_packing(e, cu)
        return State(self.kernel.start(np.column_stack([stress, e, cu])))

    def _check_stress(self, stress: np.ndarray) -> None:
        scales, highest = self.model.scales, self.model.range.pressure[1]
        p, steepest = pressure(stress), np.sqrt(1.5) * scales.strength_bound
        start = "The starting stress {} kPa"
        refuse(p < -1e-9, f"{start} is tensile. Compression is negative", stress)
        refuse(
            deviator_stress(stress) > steepest * (p + scales.tension),
            f"{start} is tensile in one direction or beyond the sand's strength: q/p must be "
            f"under {steepest:.2f}",
            stress,
        )
        refuse(
            p > PRESSURE_MARGIN * highest,
            f"{start} is far above the pressures that {self.name} was trained on, which reach "
            f"{highest:.0f} kPa",
            stress,
        )

    def _check_packing(self, void_ratio: np.ndarray, uniformity: np.ndarray) -> None:
        low, high = self.model.range.uniformity
        refuse(
            (uniformity < low / UNIFORMITY_MARGIN) | (uniformity > high * UNIFORMITY_MARGIN),
            f"The uniformity Cu = {{}} is far outside the range of {self.name}, which is "
            f"{low:.2f} to {high:.2f}",
            uniformity,
        )
        lowest, highest = self.model.void_ratios(uniformity, LOOSENESS_MARGIN)
        outside = (void_ratio < lowest) | (void_ratio > highest)
        if outside.any():
            cu = uniformity[outside.argmax()]
            low, high = self.model.void_ratios(cu)
            refuse(
                outside,
                f"The void ratio {{}} is far outside the range of {self.name}, which is "
                f"{low:.2f} to {high:.2f} at Cu = {cu:.2f}",
                void_ratio,
            )

    def fields(self, state: State) -> dict[str, np.ndarray]:
        """`range` is 0 within the training data, and 1 at half the data's own width beyond it."""
        seen = self.kernel.observe(self._variables(state))
        return {"void_ratio": seen[:, 0], "range": seen[:, 1], "fabric": seen[:, 2:]}


def load(model: str | Path, backend: Backend = "auto") -> Surrogate:
    """A shipped model by name, or a model file by path.

    It runs as generated C, or on JAX where there is no compiler. `backend="jax"` also uses a GPU.
    """
    source = str(model if model in shipped_models() else Path(model).absolute())
    return Surrogate(read_model(model), source, backend)
