"""Finite elements in DOLFINx. `GaussPoints` and `Solver` are the plug-in for your own forms."""

from importlib import import_module
from typing import Any

_HOMES = {"GaussPoints": "gauss_points", "Solver": "form_solver"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # On first use, so that importing one module of this package does not load them all.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
