"""A law on NumPy arrays with one row per point, run as compiled C or by JAX."""

import ctypes
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
from jaxtyping import Float

from umat_surrogate.core.errors import InputError
from umat_surrogate.native.compiler import cached_library, find_compiler, required_compiler

if TYPE_CHECKING:
    from umat_surrogate.native.law import Law

Rows = Float[np.ndarray, "points width"]
Tangents = Float[np.ndarray, "points 6 6"]
Backend = Literal["auto", "c", "jax"]
_PACKAGE = Path(__file__).parents[1]


class Kernel(Protocol):
    """Arguments are C-contiguous float64, and their shapes have been checked."""

    def start(self, given: Rows) -> Rows: ...

    def observe(self, states: Rows) -> Rows: ...

    def update(
        self, states: Rows, strains: Rows, columns: tuple[int, ...]
    ) -> tuple[Rows, Tangents | None]:
        """The new states, and the given columns of the tangent with zeros in the others."""


class CompiledKernel:
    def __init__(self, path: Path) -> None:
        self._library = library = ctypes.CDLL(str(path))
        self._state_size = ctypes.c_int.in_dll(library, "state_size").value
        self._field_size = ctypes.c_int.in_dll(library, "field_size").value
        count, array = ctypes.c_long, ctypes.c_void_p
        library.start_points.argtypes = library.observe_points.argtypes = [count, array, array]
        library.update_points.argtypes = [count, array, array, array, ctypes.c_int, array, array]

    def start(self, given: Rows) -> Rows:
        states = np.empty((len(given), self._state_size))
        self._library.start_points(len(given), given.ctypes.data, states.ctypes.data)
        return states

    def observe(self, states: Rows) -> Rows:
        fields = np.empty((len(states), self._field_size))
        self._library.observe_points(len(states), states.ctypes.data, fields.ctypes.data)
        return fields

    def update(
        self, states: Rows, strains: Rows, columns: tuple[int, ...]
    ) -> tuple[Rows, Tangents | None]:
        new_states = np.empty_like(states)
        tangents = np.zeros((len(states), 6, 6)) if columns else None
        self._library.update_points(
            len(states),
            states.ctypes.data,
            strains.ctypes.data,
            new_states.ctypes.data,
            len(columns),
            (ctypes.c_int * 6)(*columns),
            None if tangents is None else tangents.ctypes.data,
        )
        return new_states, tangents


def _source_digest() -> bytes:
    """Changes with any file that can change the generated C."""
    digest = hashlib.sha256()
    for package in ("mechanics", "cells", "native", "materials"):
        for path in sorted((_PACKAGE / package).glob("*.*")):
            digest.update(path.read_bytes())
    return digest.digest()


def build_kernel(law: Callable[[], "Law"], parameters: bytes, backend: Backend) -> Kernel:
    """`parameters` tells this law from every other. `law` is called only if the cache misses."""
    if backend not in ("auto", "c", "jax"):
        raise InputError(f"Unknown backend '{backend}'. The backends are: auto, c, jax.")
    compiler = required_compiler() if backend == "c" else find_compiler()
    if backend == "jax" or compiler is None:
        from umat_surrogate.native.jax_kernel import JaxKernel

        return JaxKernel(law())

    def source() -> str:
        from umat_surrogate.native.law import c_source

        wrapper = (_PACKAGE / "native" / "batch.c").read_text("utf-8")
        return f"#define ACROSS_POINTS\n{c_source(law())}\n{wrapper}"

    return CompiledKernel(cached_library(compiler, _source_digest() + parameters, source))
