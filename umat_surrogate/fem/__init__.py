"""Finite elements in DOLFINx. `GaussPoints` is the plug-in for your own forms and solver."""

from importlib import import_module
from typing import Any

__all__ = ["GaussPoints"]


def __getattr__(name: str) -> Any:
    # On first use, so that a case can be read and checked without DOLFINx.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.gauss_points"), name)
