"""Recurrent sand models, learned from DEM, as Gauss-point materials for finite elements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from umat_surrogate.core.errors import CollapseError as CollapseError
    from umat_surrogate.core.errors import ConvergenceError as ConvergenceError
    from umat_surrogate.core.errors import InputError as InputError
    from umat_surrogate.materials.material import Material as Material
    from umat_surrogate.materials.material import State as State
    from umat_surrogate.materials.material import Step as Step
    from umat_surrogate.materials.surrogate import load as load
    from umat_surrogate.workflows.tables import element_test as element_test
    from umat_surrogate.workflows.tables import solve as solve

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "load": "materials.surrogate",
    "solve": "workflows.tables",
    "element_test": "workflows.tables",
    "Material": "materials.material",
    "State": "materials.material",
    "Step": "materials.material",
    "InputError": "core.errors",
    "CollapseError": "core.errors",
    "ConvergenceError": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
