"""A trained model as a material."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError
from umat_surrogate.materials.at_rest import PerPoint, at_rest_ratio
from umat_surrogate.materials.material import (
    Material,
    State,
    Stresses,
    per_point,
    refuse,
    six_columns,
)
from umat_surrogate.materials.migration import FORMER_FINGERPRINT
from umat_surrogate.materials.model_file import Model, read_model, shipped_models
from umat_surrogate.materials.starts import FAULTS, fault_messages, start_faults
from umat_surrogate.mechanics.tensors import IDENTITY
from umat_surrogate.native.kernels import Backend, build_kernel

if TYPE_CHECKING:
    from umat_surrogate.native.law import Law


class Surrogate(Material):
    def __init__(self, model: Model, source: str = "the model", backend: Backend = "auto") -> None:
        """`source` is the shipped name or the path that the model came from."""
        self.model, self.source, self.name = model, source, Path(source).stem
        self.identity = model.fingerprint()
        self.former_identity = model.about.get(FORMER_FINGERPRINT)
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
        relative_density: ArrayLike | None = None,
    ) -> State:
        """Points consolidated to `stress`, shaped (n, 6), in kPa with tension positive.

        Give `void_ratio`, or `relative_density` as a fraction. They and `uniformity` (Cu by mass)
        are numbers, or have one value for each point.
        """
        stress = six_columns(stress, "stress")
        e, cu = self._specimens(len(stress), void_ratio, uniformity, relative_density)
        self._check_start(stress, e, cu)
        return State(self.kernel.start(np.column_stack([stress, e, cu])))

    def at_rest_ratio(
        self,
        void_ratio: ArrayLike | None = None,
        uniformity: ArrayLike | None = None,
        relative_density: ArrayLike | None = None,
    ) -> float | PerPoint:
        """K0 in first loading: a number, or one for each point if any argument has."""
        given = (void_ratio, uniformity, relative_density)
        counts = [np.size(values) for values in given if np.ndim(values)]  # type: ignore[arg-type]
        e, cu = self._specimens(max(counts, default=1), *given)
        # At the highest pressure, since the densest starts are possible only there.
        self._check_start(np.outer(np.full_like(e, -self.model.range.pressure[1]), IDENTITY), e, cu)
        ratios = at_rest_ratio(self, e, cu)
        return ratios if counts else float(ratios[0])

    def _specimens(
        self,
        count: int,
        void_ratio: ArrayLike | None,
        uniformity: ArrayLike | None,
        relative_density: ArrayLike | None,
    ) -> tuple[PerPoint, PerPoint]:
        """The void ratio and the uniformity of each point."""
        if void_ratio is None and relative_density is None:
            raise InputError(f"{self.name} needs a void_ratio or a relative_density.")
        if void_ratio is not None and relative_density is not None:
            raise InputError("Give a void_ratio or a relative_density, and not both.")
        default = self.model.scales.uniformity
        cu = per_point(default if uniformity is None else uniformity, "uniformity", count)
        if relative_density is None:
            return per_point(void_ratio, "void_ratio", count), cu  # type: ignore[arg-type]
        density = per_point(relative_density, "relative_density", count)
        outside = (density < 0) | (density > 1)
        refuse(outside, "relative_density is {}, but it is a fraction from 0 to 1", density)
        limits = self.model.void_ratio_limits(np.where(cu > 0, cu, default))
        if limits is None:
            raise InputError(
                f"{self.name} does not record its e_min and e_max, so it cannot take a "
                "relative_density. Give the void_ratio, e_max − Dr·(e_max − e_min)."
            )
        densest, loosest = limits
        return loosest - density * (loosest - densest), cu

    def _check_start(self, stress: Stresses, e: PerPoint, cu: PerPoint) -> None:
        for kind, bad in enumerate(
            start_faults(self.model, np.column_stack([stress, e, cu]).T, np)
        ):
            if bad.any():
                is_density = FAULTS[kind] == "void ratio"
                grading = cu[bad.argmax()] if is_density else self.model.scales.uniformity
                values = {"void ratio": e, "uniformity": cu}.get(FAULTS[kind], stress)
                refuse(bad, fault_messages(self.model, self.name, grading)[kind], values)

    def fields(self, state: State) -> dict[str, np.ndarray]:
        """`range` is 0 within the training data, and 1 at half the data's own width beyond it.

        A calibrated model has `inherited` too, which is the same for its laboratory tests alone.
        """
        seen = self.kernel.observe(self._variables(state))
        fields = {"void_ratio": seen[:, 0], "range": seen[:, 1], "fabric": seen[:, 3:]}
        return fields | ({"inherited": seen[:, 2]} if self.model.range.measured else {})


def load(model: str | Path, backend: Backend = "auto") -> Surrogate:
    """A shipped model by name, or a model file by path.

    It runs as generated C, or on JAX where there is no compiler. `backend="jax"` also uses a GPU.
    """
    source = str(model if model in shipped_models() else Path(model).absolute())
    return Surrogate(read_model(model), source, backend)
