"""A trained model as a material."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError
from umat_surrogate.materials.material import Material, State, per_point, refuse, six_columns
from umat_surrogate.materials.model_file import Model, read_model, shipped_models
from umat_surrogate.materials.starts import FAULTS, fault_messages, start_faults
from umat_surrogate.native.kernels import Backend, build_kernel

if TYPE_CHECKING:
    from umat_surrogate.native.law import Law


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
        given = np.column_stack([stress, e, cu])
        for kind, bad in enumerate(start_faults(self.model, given.T, np)):
            if bad.any():
                grading = cu[bad.argmax()] if FAULTS[kind] == "void ratio" else default
                values = {"void ratio": e, "uniformity": cu}.get(FAULTS[kind], stress)
                refuse(bad, fault_messages(self.model, self.name, grading)[kind], values)
        return State(self.kernel.start(given))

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
