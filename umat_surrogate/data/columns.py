"""What the columns of a soil test are called, and the units that they come in."""

import re
import unicodedata
from typing import Literal, get_args

from umat_surrogate.mechanics.tensors import COMPONENTS

STRESS_UNITS = {
    "pa": 1e-3, "n/m2": 1e-3, "kpa": 1.0, "kn/m2": 1.0, "mpa": 1e3, "n/mm2": 1e3, "bar": 100.0,
    "psi": 6.894757, "kgf/cm2": 98.0665, "kg/cm2": 98.0665, "ksf": 47.88026, "tsf": 95.76052,
}  # fmt: skip
STRAIN_UNITS = {"%": 0.01, "percent": 0.01, "pct": 0.01, "-": 1.0, "fraction": 1.0, "mm/mm": 1.0}
Quantity = Literal[
    "axial_strain", "radial_strain", "volumetric_strain", "void_ratio", "q", "p", "effective_p",
    "axial_stress", "radial_stress", "effective_axial_stress", "effective_radial_stress",
    "stress_ratio", "pore_pressure", "excess_pore_pressure", "stage", "test", "coordination",
    "axial_fabric", "anisotropy", "height", "outer_radius", "inner_radius", "outer_pressure",
    "inner_pressure",
    "stress_11", "stress_22", "stress_33", "stress_12", "stress_13", "stress_23",
    "strain_11", "strain_22", "strain_33", "strain_12", "strain_13", "strain_23",
]  # fmt: skip

_STRAIN, _STRESS = "(e|eps|epsilon|strain|deform)", "(s|sig|sigma|stress)"
_AXIAL, _RADIAL = "(1|a|ax|axial|vertical|z)", "(3|r|h|rad|radial|lateral|horizontal)"
_AXIAL_STRESS = f"{_STRESS}({_AXIAL}|v)|(axial|vertical)stress"
_RADIAL_STRESS = (
    f"{_STRESS}({_RADIAL}|c)|(radial|lateral|horizontal|cell|confining)(stress|pressure)"
)
_MEAN = "p|cambridgep|mean(stress|pressure)"
_NAMES = {
    "axial_strain": f"{_STRAIN}{_AXIAL}|(axial|vertical)strain",
    "radial_strain": f"{_STRAIN}{_RADIAL}|(radial|lateral)strain",
    "volumetric_strain": f"{_STRAIN}(v|vol|volume|volumetric)|(vol|volume|volumetric)strain",
    "void_ratio": "e|voids?ratioe?|porenzahl|indicedevazios|indicedeivuoti",
    "q": f"q|{_STRESS}d|deviator(ic)?(stress)?q?",
    "p": _MEAN,
    "effective_p": f"({_MEAN})'",
    "axial_stress": _AXIAL_STRESS,
    "radial_stress": _RADIAL_STRESS,
    "effective_axial_stress": f"({_AXIAL_STRESS})'",
    "effective_radial_stress": f"({_RADIAL_STRESS})'",
    "stress_ratio": "s33overs11|sigma1/sigma3'?",
    "pore_pressure": "u|pwp|pore(water)?pressure",
    "excess_pore_pressure": "(d|delta)u|excesspore(water)?pressure",
    "stage": "stage(number|no)?",
    "test": "test(id|number|no)?",
    "coordination": "coordination(number)?",
    "axial_fabric": "fabric(zz|33)",
    "anisotropy": "(fabric)?anisotropy",
}
for _component in COMPONENTS:
    _letters = _component.translate(str.maketrans("123", "xyz"))
    _indices = f"({_component}|{_component[::-1]}|{_letters}|{_letters[::-1]})"
    _NAMES[f"stress_{_component}"] = f"({_STRESS}|tau){_indices}"
    _NAMES[f"strain_{_component}"] = f"({_STRAIN}|gamma){_indices}"
_GREEK: dict[str, str | int | None] = {
    "ε": "eps",
    "σ": "sigma",
    "τ": "tau",
    "γ": "gamma",
    "δ": "delta",
    "′": "'",
    "’": "'",
}
assert set(_NAMES) <= set(get_args(Quantity))


def split_unit(heading: str) -> tuple[str, str | None]:
    """The name in a plain form, with a prime at its end if it is effective, and the unit."""
    text = unicodedata.normalize("NFKD", heading).lower().translate(str.maketrans(_GREEK))
    notes = [
        note.replace(" ", "").replace("^", "") for note in re.findall(r"[\[(](.*?)[\])]", text)
    ]
    text = re.sub(r"[\[(].*?[\])]", "", text).strip(" _")
    if suffix := re.search(r"[\s_,/]+(in\s+)?([km]?pa|pct|percent)$|\s*(%)$", text):
        notes, text = [*notes, suffix[2] or suffix[3]], text[: suffix.start()]
    name, primes = re.subn(r"'|effective|\beff\b", "", text.replace("_", " "))
    return re.sub(r"[^a-z0-9/]", "", name) + "'" * bool(primes), notes[-1] if notes else None


def recognise(heading: str) -> str | None:
    name, _ = split_unit(heading)
    return next((key for key, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)


def kind_of(quantity: str) -> Literal["strain", "stress", "other"]:
    if "strain" in quantity:
        return "strain"
    is_stress = re.search("stress(?!_ratio)|pressure|^(q|p|effective_p)$", quantity)
    return "stress" if is_stress else "other"
