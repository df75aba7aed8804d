"""Someone else's compiled UMAT as a material."""

import ctypes
import hashlib
from importlib.resources import files
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import RelativePath, Settings
from umat_surrogate.materials.material import Material, State, six_columns
from umat_surrogate.native.compiler import cached_library, required_compiler
from umat_surrogate.native.conventions import KPA_PER_UNIT, ORDERS, Host, Unit
from umat_surrogate.native.kernels import Rows, Tangents

MAX_STATE_VARIABLES = 10_000
_LEADING = 13  # the stress, the total strain and the number of increments


class Umat(Settings):
    kind: Literal["umat"] = "umat"
    library: RelativePath
    units: Unit
    properties: list[float]
    # How many there are, if they start from zero, or else their first values.
    state_variables: (
        Annotated[int, Field(ge=0, le=MAX_STATE_VARIABLES)]
        | Annotated[list[float], Field(max_length=MAX_STATE_VARIABLES)]
    )
    host: Host = "abaqus"

    def material(self) -> "Foreign":
        return Foreign(self)


class UmatKernel:
    def __init__(self, settings: Umat) -> None:
        try:
            library = ctypes.CDLL(str(settings.library.absolute()))
        except OSError as error:
            raise InputError(f"The UMAT library cannot be loaded: {error}") from None
        names = [name for name in ("umat_", "umat", "UMAT") if hasattr(library, name)]
        if not names:
            raise InputError(f"{settings.library} has no routine named umat_, umat or UMAT.")
        self._umat, self._properties = library[names[0]], np.array(settings.properties, dtype=float)
        self._order, self._unit = list(ORDERS[settings.host]), KPA_PER_UNIT[settings.units]
        source = (files("umat_surrogate.native") / "hosts" / "caller.c").read_text("utf-8")
        caller = cached_library(required_compiler(), source.encode(), lambda: source)
        self._call = ctypes.CDLL(str(caller)).call_umat
        pointer, number = ctypes.c_void_p, ctypes.c_int
        self._call.argtypes = [pointer, number, number, pointer, ctypes.c_long, *[pointer] * 4]

    def start(self, given: Rows) -> Rows:
        return given

    def observe(self, states: Rows) -> Rows:
        return states[:, _LEADING:]

    def call(self, rows: Rows, strains: Rows) -> tuple[Rows, Tangents]:
        """The UMAT itself, on rows as caller.c lays them out."""
        new_rows, transposed = np.empty_like(rows), np.zeros((len(rows), 6, 6))
        self._call(
            ctypes.cast(self._umat, ctypes.c_void_p),
            rows.shape[1] - _LEADING,
            len(self._properties),
            self._properties.ctypes.data,
            len(rows),
            *(array.ctypes.data for array in (rows, strains, new_rows, transposed)),
        )
        return new_rows, transposed.swapaxes(1, 2)

    def update(
        self, states: Rows, strains: Rows, columns: tuple[int, ...]
    ) -> tuple[Rows, Tangents | None]:
        order = self._order
        rows = states.copy()
        rows[:, :6] = states[:, order] / self._unit
        rows, tangents = self.call(rows, np.ascontiguousarray(strains[:, order]))
        rows[:, :6] = rows[:, order] * self._unit
        return rows, self._unit * tangents[:, order][:, :, order] if columns else None


class Foreign(Material):
    def __init__(self, settings: Umat) -> None:
        self.kernel, self.name = UmatKernel(settings), settings.library.stem
        described = settings.model_dump_json(exclude={"library"}).encode()
        self.identity = hashlib.sha256(settings.library.read_bytes() + described).hexdigest()
        first = settings.state_variables
        self._first_variables = np.zeros(first) if isinstance(first, int) else np.array(first)
        self.state_size = _LEADING + len(self._first_variables)

    def initial_state(
        self,
        stress: ArrayLike,
        void_ratio: ArrayLike | None = None,
        uniformity: Any = None,
        relative_density: ArrayLike | None = None,
    ) -> State:
        """The UMAT takes its density from its own properties, so it cannot be given one here."""
        self.refuse_relative_density(relative_density)
        if void_ratio is not None or uniformity is not None:
            raise InputError(
                f"{self.name} is a UMAT, which would ignore void_ratio and uniformity. Put them "
                "in its properties or its state_variables."
            )
        stress = six_columns(stress, "stress")
        state = np.zeros((len(stress), self.state_size))
        state[:, :6], state[:, _LEADING:] = stress, self._first_variables
        return State(state)

    def fields(self, state: State) -> dict[str, np.ndarray]:
        return {}

    def elastic_stiffness(self, state: State) -> Tangents:
        """The symmetric part of the UMAT's tangent at a zero increment."""
        tangent = super().elastic_stiffness(state)
        symmetric = (tangent + tangent.swapaxes(1, 2)) / 2
        if not (np.trace(symmetric, axis1=1, axis2=2) > 0).all():
            raise InputError(f"{self.name} gives no stiffness for a zero strain increment.")
        return symmetric
